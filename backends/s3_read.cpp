#include "backends/s3_read.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include "backends/s3_xml.h"
#include "base/text.h"

namespace feedfs {
namespace {

struct ContentRange {
  ByteRange range;
  std::optional<uint64_t> total;
};

// "bytes 0-9/100" or "bytes 0-9/*".
std::optional<ContentRange> ParseContentRange(std::string_view text) {
  const size_t dash = text.find('-');
  const size_t slash = text.find('/', dash);
  if (!text.starts_with("bytes ") || slash == std::string_view::npos) return std::nullopt;
  const auto first = ParseUnsigned(text.substr(6, dash - 6));
  const auto last = ParseUnsigned(text.substr(dash + 1, slash - dash - 1));
  if (!first || !last || *last + 1 <= *first) return std::nullopt;
  return ContentRange{{*first, *last + 1}, ParseUnsigned(text.substr(slash + 1))};
}

class ObjectReader : public S3Handler {
 public:
  ObjectReader(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink)
      : version_(object.version), size_(object.size), wanted_(range), sink_(std::move(sink)) {}

  Status OnHead(const HttpHead& head) override {
    FEEDFS_TRY(CheckVersion(head));
    const std::optional<uint64_t> length = ParseUnsigned(head.Find("content-length").value_or(""));
    std::optional<ContentRange> sent;
    if (head.status == 200) sent = {{0, size_}, length};
    if (head.status == 206) sent = ParseContentRange(head.Find("content-range").value_or(""));
    if (!sent || sent->range.begin > wanted_.begin || sent->range.end <= wanted_.begin) {
      return {Code::kUnavailable, "the store sent another range than was asked for"};
    }
    if (sent->total.value_or(size_) != size_ || length.value_or(sent->range.size()) != sent->range.size()) {
      return {Code::kUnavailable, "the store sent another size than it listed"};
    }
    coming_ = sent->range;
    // With no length it may be the object transcoded, which shows only where the body ends.
    if (head.status == 200 && !length) {
      if (wanted_.size() != size_) return {Code::kUnavailable, "the store sent neither a range nor a length"};
      unproven_.emplace();
    }
    return {};
  }

  Status OnBody(std::string_view bytes) override {
    if (bytes.size() > coming_.size()) return {Code::kUnavailable, "the store sent more than it announced"};
    if (unproven_) {
      unproven_->append(bytes);
      coming_.begin += bytes.size();
      return {};
    }
    const ByteRange useful = wanted_.Intersect({coming_.begin, coming_.begin + bytes.size()});
    if (!useful.empty()) {
      sink_->OnData(bytes.substr(useful.begin - coming_.begin, useful.size()));
      wanted_.begin = useful.end;
    }
    coming_.begin += bytes.size();
    // A store that ignored the range is not listened to for longer than needed.
    return wanted_.empty() && !coming_.empty() ? Status(Code::kCancelled, "") : Status();
  }

  void OnDone(Status status) override {
    if (unproven_ && status.ok() && coming_.empty()) {
      sink_->OnData(*unproven_);
      wanted_ = {};
    }
    if (wanted_.empty()) return sink_->OnDone({});
    if (status.ok()) status = {Code::kUnavailable, "the reply ended early"};
    if (status.code() == Code::kStale || status.code() == Code::kNotFound) {
      const std::string_view cause = std::string_view(status.message()).substr(0, status.message().find(':'));
      status = {
          Code::kStale,
          fmt::format("it was changed or deleted after it was listed ({}); mount again to see the change",
                      cause)};
    }
    sink_->OnDone(std::move(status));
  }

 private:
  Status CheckVersion(const HttpHead& head) const {
    const bool by_time = version_.starts_with(kTimeVersionMark);
    const std::optional<std::string_view> header = head.Find(by_time ? "last-modified" : "etag");
    // Without it this may as well be a proxy's error page.
    if (!header) return {Code::kUnavailable, "the reply does not say which version it holds"};
    const std::string sent =
        by_time ? fmt::format("{}{}", kTimeVersionMark, curl_getdate(std::string(*header).c_str(), nullptr))
                : std::string(BareETag(*header));
    return sent == version_ ? Status() : Status(Code::kStale, "the store sent another version");
  }

  const std::string version_;
  const uint64_t size_;
  ByteRange wanted_;                     // What the sink still lacks.
  ByteRange coming_;                     // What is left of the reply's body.
  std::optional<std::string> unproven_;  // A body that is held back until it has ended at the right size.
  const std::shared_ptr<ReadSink> sink_;
};

}  // namespace

void ReadFromS3(S3Bucket& bucket, const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) {
  S3Request request{.key = object.key, .expected_size = range.size()};
  if (!object.version.starts_with(kTimeVersionMark)) request.headers["if-match"] = '"' + object.version + '"';
  if (range.size() != object.size)
    request.headers["range"] = fmt::format("bytes={}-{}", range.begin, range.end - 1);
  bucket.Get(std::move(request), std::make_unique<ObjectReader>(object, range, std::move(sink)));
}

}  // namespace feedfs
