#include "backends/net/range_reader.h"

#include "base/text.h"

namespace feedfs {
namespace {

class RangeReader : public ReplyHandler {
 public:
  RangeReader(const ObjectRef& object, ByteRange range, VersionCheck check, std::shared_ptr<ReadSink> sink)
      : check_(std::move(check)), size_(object.size), wanted_(range), sink_(std::move(sink)) {}

  Status OnHead(const HttpHead& head) override {
    FEEDFS_TRY(check_(head));
    const std::optional<uint64_t> length = ParseUnsigned(head.Find("content-length").value_or(""));
    std::optional<ContentRange> sent;
    if (head.status == 200) sent = {{0, size_}, length};
    if (head.status == 206) sent = ParseContentRange(head.Find("content-range").value_or(""));
    if (!sent || sent->range.begin > wanted_.begin || sent->range.end <= wanted_.begin)
      return UnavailableError("the store sent another range than was asked for");
    if (sent->total.value_or(size_) != size_ || length.value_or(sent->range.size()) != sent->range.size())
      return UnavailableError("the store sent another size than it listed");
    coming_ = sent->range;
    if (head.status == 200 && wanted_.size() != size_) sink_->OnRangeIgnored();
    // With no length it may be the object transcoded, which shows only where the body ends.
    if (head.status == 200 && !length) {
      if (wanted_.size() != size_) return UnavailableError("the store sent neither a range nor a length");
      unproven_.emplace();
    }
    return {};
  }

  Status OnBody(std::string_view bytes) override {
    if (bytes.size() > coming_.size()) return UnavailableError("the store sent more than it announced");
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
    if (status.ok()) status = UnavailableError("the reply ended early");
    if (status.code() == Code::kNotFound) status = Changed(status.message());
    sink_->OnDone(std::move(status));
  }

  bool is_urgent() const override { return sink_->is_urgent(); }
  bool is_abandoned() const override { return sink_->is_abandoned(); }

 private:
  const VersionCheck check_;
  const uint64_t size_;
  ByteRange wanted_;                     // What the sink still lacks.
  ByteRange coming_;                     // What is left of the reply's body.
  std::optional<std::string> unproven_;  // A body that is held back until it has ended at the right size.
  const std::shared_ptr<ReadSink> sink_;
};

}  // namespace

Status CompareVersions(std::optional<std::string_view> sent, std::string_view wanted) {
  // Without it this may as well be a proxy's error page.
  if (!sent) return UnavailableError("the reply does not say which version it holds");
  return *sent == wanted ? Status() : Changed("the store sent another version");
}

Status Changed(std::string_view cause) {
  return StaleError("it was changed or deleted after it was listed ({})", cause);
}

std::unique_ptr<ReplyHandler> NewRangeReader(const ObjectRef& object, ByteRange range, VersionCheck check,
                                             std::shared_ptr<ReadSink> sink) {
  return std::make_unique<RangeReader>(object, range, std::move(check), std::move(sink));
}

std::string RangeValue(ByteRange range) { return fmt::format("bytes={}-{}", range.begin, range.end - 1); }

HttpRequest RangeRequest(std::string url, const ObjectRef& object, ByteRange range) {
  HttpRequest request{.url = std::move(url), .expected_size = range.size()};
  if (range.size() != object.size) request.headers.push_back("range: " + RangeValue(range));
  return request;
}

std::optional<ContentRange> ParseContentRange(std::string_view text) {
  const size_t dash = text.find('-');
  const size_t slash = text.find('/', dash);
  if (!text.starts_with("bytes ") || slash == std::string_view::npos) return std::nullopt;
  const auto first = ParseUnsigned(text.substr(6, dash - 6));
  const auto last = ParseUnsigned(text.substr(dash + 1, slash - dash - 1));
  if (!first || !last || *last + 1 <= *first) return std::nullopt;
  return ContentRange{{*first, *last + 1}, ParseUnsigned(text.substr(slash + 1))};
}

std::string_view BareETag(std::string_view etag) {
  etag = Trim(etag);
  if (etag.starts_with("W/")) etag.remove_prefix(2);
  if (etag.size() >= 2 && etag.front() == '"' && etag.back() == '"') etag = etag.substr(1, etag.size() - 2);
  return etag;
}

}  // namespace feedfs
