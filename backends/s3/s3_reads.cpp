#include "backends/s3/s3_reads.h"

#include "backends/net/dates.h"
#include "backends/net/range_reader.h"
#include "base/log.h"
#include "base/text.h"

namespace feedfs {
namespace {

Status CheckVersion(const HttpHead& head, const std::string& version) {
  const S3Version wanted = S3Version::Parse(version);
  const std::optional<std::string_view> etag = head.Find("etag");
  if (!wanted.etag.empty())
    FEEDFS_TRY(CompareVersions(etag ? std::optional(BareETag(*etag)) : etag, wanted.etag));
  if (!wanted.seconds) return {};
  const std::optional<std::string_view> time = head.Find("last-modified");
  if (!time) return wanted.etag.empty() ? CompareVersions(time, version) : Status();
  // The header has whole seconds, which some stores round up.
  const int64_t later = ParseHttpTime(*time) - *wanted.seconds;
  return later == 0 || (later == 1 && !wanted.etag.empty()) ? Status() : Changed("its time differs");
}

bool SaysUnpacked(const HttpHead& head) {
  return head.Find("warning").value_or("").starts_with("214") ||
         (head.Find("x-goog-stored-content-encoding") == "gzip" && head.Find("content-encoding") != "gzip");
}

}  // namespace

// Each way round shows before any byte is passed on.
class S3Reads::Attempt : public SinkRelay, public std::enable_shared_from_this<Attempt> {
 public:
  Attempt(S3Reads& reads, ObjectRef object, ByteRange range, std::shared_ptr<ReadSink> sink)
      : SinkRelay(std::move(sink)), reads_(reads), object_(std::move(object)), range_(range) {
    const Lock lock(reads_.mutex_);
    const auto known = reads_.version_ids_.find({object_.key, object_.version});
    if (known != reads_.version_ids_.end()) version_id_ = known->second;
    accepts_gzip_ = reads_.gzipped_.contains(object_.key);
  }

  void Get() {
    S3Request request{.key = object_.key, .expected_size = range_.size(), .accepts_gzip = accepts_gzip_};
    if (!version_id_.empty()) request.query["versionId"] = version_id_;
    if (const std::string_view etag = S3Version::Parse(object_.version).etag; !etag.empty())
      request.headers["if-match"] = fmt::format("\"{}\"", etag);
    if (range_.size() != object_.size) request.headers["range"] = RangeValue(range_);
    // The reader keeps this alive for both.
    request.explain = [this](const HttpHead& head, const XmlError&) {
      const auto location = head.status == 302 ? head.Find("location") : std::nullopt;
      redirect_ = location ? Url::Parse(head.url).value().Follow(*location) : std::nullopt;
      return redirect_ ? UnavailableError("the store redirects") : Status();
    };
    const auto check = [this](const HttpHead& head) {
      FEEDFS_TRY(CheckVersion(head, object_.version));
      if (head.status != 200) return Status();
      const bool has_other_size = ParseUnsigned(head.Find("content-length").value_or("")) != object_.size;
      has_had_other_size_ |= has_other_size;
      // The sizes may agree by chance. But some stores' ETags are weak whatever is asked for.
      const bool is_weak = head.Find("etag").value_or("").starts_with("W/");
      const bool has_signs =
          SaysUnpacked(head) || (is_weak && !has_had_other_size_ && changes_of_encoding_ < 2);
      seems_recoded_ = has_other_size || has_signs;
      return has_signs ? UnavailableError("the store changed the encoding") : Status();
    };
    reads_.bucket_.Send(std::move(request), NewRangeReader(object_, range_, check, shared_from_this()));
  }

  void OnDone(Status status) override {
    if (redirect_) return ConfirmVersion();
    if (std::exchange(seems_recoded_, false) && status.code() == Code::kUnavailable)
      return TryOtherEncoding();
    if (status.ok() && changes_of_encoding_ > 0) NoteEncoding();
    const bool may_be_kept = version_id_.empty() && !object_.version.starts_with(kTimeVersionMark) &&
                             !reads_.bucket_.is_directory();
    if (status.code() == Code::kStale && may_be_kept) return FindOldVersion("", status);
    next()->OnDone(std::move(status));
  }

 private:
  // R2 and GCS unpack what is stored with Content-Encoding: gzip, unless that is accepted. If it is,
  // Cloudflare may pack other objects.
  void TryOtherEncoding() {
    constexpr int kMostTries = 6;
    accepts_gzip_ = !accepts_gzip_;
    if (++changes_of_encoding_ < kMostTries) return Get();
    next()->OnDone(
        IoError("the store unpacks or packs the object on the way, or sends another size than it listed; "
                "store it without a Content-Encoding, or with Cache-Control: no-transform"));
  }

  void NoteEncoding() {
    const Lock lock(reads_.mutex_);
    if (accepts_gzip_ && reads_.gzipped_.empty())
      LogInfo("'{}' seems to be stored with Content-Encoding: gzip; such objects are read as they are stored",
              object_.key);
    accepts_gzip_ ? static_cast<void>(reads_.gzipped_.insert(object_.key))
                  : static_cast<void>(reads_.gzipped_.erase(object_.key));
  }

  // Hugging Face's gateway ignores If-Match, and its CDN has ETags of its own. But the address is for the
  // bytes that the key had then, which are the listed ones if it still has those.
  void ConfirmVersion() {
    const Fields query = {
        {"encoding-type", "url"}, {"list-type", "2"}, {"max-keys", "1"}, {"prefix", object_.key}};
    reads_.bucket_.Send({.query = query},
                        CollectReply([self = shared_from_this()](const Result<Reply>& reply) {
                          if (!reply.ok()) return self->next()->OnDone(reply.status());
                          self->FollowRedirect(ParseListPage(reply->body, self->object_.key));
                        }));
  }

  void FollowRedirect(const Result<Page>& page) {
    if (!page.ok()) return next()->OnDone(page.status());
    if (page->objects.empty() && !page->next_token.empty())
      return next()->OnDone(UnavailableError("the store sent an empty page"));
    const S3Version wanted = S3Version::Parse(object_.version);
    const ListedObject* now = page->objects.empty() ? nullptr : &page->objects.front();
    if (now == nullptr || !now->path.empty() || S3Version::Parse(now->version).etag != wanted.etag ||
        (wanted.seconds && now->mtime_ns / kNanosPerSecond != *wanted.seconds))
      return next()->OnDone(Changed("the store lists another version"));
    reads_.bucket_.SendElsewhere(RangeRequest(redirect_.value().ToString(), object_, range_),
                                 NewRangeReader(
                                     object_, range_, [](const HttpHead&) { return Status(); }, next()));
  }

  void FindOldVersion(const std::string& marker, const Status& stale) {
    Fields query = {{"encoding-type", "url"}, {"max-keys", "100"}, {"prefix", object_.key}, {"versions", ""}};
    if (!marker.empty()) query.insert({{"key-marker", object_.key}, {"version-id-marker", marker}});
    reads_.bucket_.Send({.query = query},
                        CollectReply([self = shared_from_this(), marker, stale](Result<Reply> reply) {
                          self->TakeVersions(std::move(reply), marker, stale);
                        }));
  }

  void TakeVersions(Result<Reply> reply, const std::string& marker, const Status& stale) {
    if (!reply.ok()) return next()->OnDone(reply.status().transient() ? reply.status() : stale);
    const VersionSearch found = SearchVersions(std::move(reply->body), object_.key, object_.version);
    if (!found.next_marker.empty() && found.next_marker != marker)
      return FindOldVersion(found.next_marker, stale);
    if (found.id.empty()) return next()->OnDone(stale);
    {
      const Lock lock(reads_.mutex_);
      reads_.version_ids_[{object_.key, object_.version}] = version_id_ = found.id;
    }
    Get();
  }

  S3Reads& reads_;
  const ObjectRef object_;
  const ByteRange range_;
  std::string version_id_;
  bool accepts_gzip_ = false;
  int changes_of_encoding_ = 0;
  bool has_had_other_size_ = false;
  // Of the latest reply.
  bool seems_recoded_ = false;
  std::optional<Url> redirect_;
};

void S3Reads::Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) {
  std::make_shared<Attempt>(*this, object, range, std::move(sink))->Get();
}

}  // namespace feedfs
