#include "backends/net/reply_parser.h"

#include <algorithm>

#include "base/text.h"

namespace feedfs {
namespace {

Status NotHttp(std::string_view why) { return UnreachableError("the reply is not HTTP: {}", why); }
Status Accepted(bool is_wanted) {
  return is_wanted ? Status() : Status(Code::kCancelled, "the reply was refused");
}

}  // namespace

std::optional<Status> ReplyParser::Parse(std::string_view& bytes) {
  has_begun_ = has_begun_ || !bytes.empty();
  while (part_ != Part::kDone) {
    if (bytes.empty()) return std::nullopt;
    const bool is_in_body = part_ == Part::kBody || part_ == Part::kOpenBody || part_ == Part::kChunk;
    if (Status status = is_in_body ? TakeBody(bytes) : TakeLine(bytes); !status.ok()) return status;
  }
  return Status();
}

Status ReplyParser::Close() const {
  if (part_ == Part::kOpenBody) return {};
  return UnreachableError(has_begun_ ? "the connection was closed within a reply"
                                     : "the connection was closed with no reply");
}

Status ReplyParser::TakeBody(std::string_view& bytes) {
  const std::string_view piece = bytes.substr(0, length_.value_or(bytes.size()));
  bytes.remove_prefix(piece.size());
  framing_ = 0;
  if (length_) *length_ -= piece.size();
  if (length_ == 0U) part_ = is_chunked_ ? Part::kChunkEnd : Part::kDone;
  return Accepted(handler_.OnBody(piece));
}

Status ReplyParser::TakeLine(std::string_view& bytes) {
  std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size() - 1) + 1);
  bytes.remove_prefix(line.size());
  framing_ += line.size();
  if (framing_ > kMaxHeadSize) return NotHttp("its head is too long");
  if (!line_.empty() || !line.ends_with('\n')) line = line_.append(line);
  if (!line.ends_with('\n')) return {};
  Status status = OnLine(line.substr(0, line.size() - (line.ends_with("\r\n") ? 2 : 1)));
  line_.clear();
  return status;
}

Status ReplyParser::OnLine(std::string_view line) {
  switch (part_) {
    case Part::kStatus:
      return line.empty() ? Status() : OnStatus(line);
    case Part::kFields:
      return line.empty() ? OnEndOfHead() : OnField(line);
    case Part::kChunkSize:
      length_ = ParseUnsigned(Trim(SplitAt(line, ';').first), 16);
      if (!length_) return NotHttp("a chunk has no size");
      part_ = *length_ > 0 ? Part::kChunk : Part::kTrailers;
      return {};
    case Part::kChunkEnd:
      part_ = Part::kChunkSize;
      return line.empty() ? Status() : NotHttp("a chunk is longer than it says");
    default:
      if (line.empty()) part_ = Part::kDone;
      return {};
  }
}

Status ReplyParser::OnStatus(std::string_view line) {
  const auto [version, rest] = SplitAt(line, ' ');
  const uint64_t code = ParseUnsigned(SplitAt(rest, ' ').first).value_or(0);
  if (!version.starts_with("HTTP/1.") || code < 100 || code > 999) return NotHttp("it has no status");
  status_ = static_cast<int>(code);
  keeps_alive_ = version != "HTTP/1.0";
  head_.lines.clear();
  length_.reset();
  is_chunked_ = false;
  part_ = Part::kFields;
  return {};
}

Status ReplyParser::OnField(std::string_view line) {
  head_.lines.append(line).append("\r\n");
  if (line.starts_with(' ') || line.starts_with('\t')) return {};  // More of the value above.
  const auto [name, value] = SplitAt(line, ':');
  // It might hide where the body ends.
  if (name.size() == line.size() || Trim(name).size() != name.size()) return NotHttp("a header is malformed");
  if (EqualsIgnoringCase(name, "content-length")) {
    const std::optional<uint64_t> length = ParseUnsigned(Trim(value));
    if (!length || (length_ && length != length_)) return NotHttp("its length is unclear");
    length_ = length;
  } else if (EqualsIgnoringCase(name, "transfer-encoding")) {
    is_chunked_ = EqualsIgnoringCase(Trim(value), "chunked");
    if (!is_chunked_ && !EqualsIgnoringCase(Trim(value), "identity"))
      return NotHttp("its encoding was not asked for");
  } else if (EqualsIgnoringCase(name, "connection")) {
    const std::string wishes = ToLower(value);
    keeps_alive_ = (keeps_alive_ || Has(wishes, "keep-alive")) && !Has(wishes, "close");
  }
  return {};
}

Status ReplyParser::OnEndOfHead() {
  if (status_ < 200) {
    part_ = Part::kStatus;  // An interim reply: the real one follows.
    return {};
  }
  if (is_chunked_ && length_) return NotHttp("it has both chunks and a length");
  part_ = status_ == 204 || status_ == 304 || length_ == 0U ? Part::kDone
          : is_chunked_                                     ? Part::kChunkSize
          : length_                                         ? Part::kBody
                                                            : Part::kOpenBody;
  head_.status = status_;
  return Accepted(handler_.OnHead(head_));
}

}  // namespace feedfs
