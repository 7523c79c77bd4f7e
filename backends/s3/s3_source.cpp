#include "backends/s3/s3_source.h"

#include "backends/listing/bucket_source.h"
#include "backends/net/dates.h"
#include "backends/net/range_reader.h"
#include "backends/s3/s3_bucket.h"
#include "backends/s3/s3_xml.h"
#include "base/await.h"
#include "base/mutex.h"
#include "base/text.h"

namespace feedfs {
namespace {

// The endpoint is part of the data's address, wherever it came from. The rest is kept only if it was a flag.
SourceAddress AddressOf(const S3Config& config, const BucketLocation& location, SourceOptions options) {
  options.endpoint_url = config.endpoint ? config.endpoint->ToString() : std::string(kAwsEndpoint);
  options.foreign_endpoint = config.is_foreign;
  options.managed_identity = false;
  // A bucket's name is unique across the regions of one AWS partition.
  return {"s3://" + location.ToString(), fmt::format("s3 {} {}", options.endpoint_url, location.bucket),
          options.ToSettings()};
}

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

class S3Source : public BucketSource {
 public:
  S3Source(const S3Config& config, const BucketLocation& location, const SourceOptions& options)
      : BucketSource(AddressOf(config, location, options), location.prefix,
                     config.endpoint ? config.endpoint->ToString() : "AWS", options.retry_for),
        bucket_(config, location.bucket, options) {}

  std::string credentials() const override { return bucket_.credentials(); }

  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override {
    Lock lock(mutex_);
    const auto known = version_ids_.find({object.key, object.version});
    const std::string id = known == version_ids_.end() ? "" : known->second;
    lock.unlock();
    if (id.empty() && !object.version.starts_with(kTimeVersionMark))
      sink = std::make_shared<Fallback>(*this, object, range, std::move(sink));
    Get(object, id, range, std::move(sink));
  }

  void Stop() override { bucket_.Stop(); }

  OldVersions FateOfOldVersions() override {
    const Result<Reply> reply = Await<Result<Reply>>([&](auto done) {
      bucket_.Send({.query = {{"versioning", ""}}, .timeout = 5s}, CollectReply(std::move(done)));
    });
    if (!reply.ok() || !Has(reply->body, "VersioningConfiguration")) return OldVersions::kUnknown;
    return Has(reply->body, ">Enabled</Status>") ? OldVersions::kKept : OldVersions::kLost;
  }

 private:
  // If the object turns out to have changed, looks for the listed one among the versions that the bucket
  // keeps.
  class Fallback : public SinkRelay, public std::enable_shared_from_this<Fallback> {
   public:
    Fallback(S3Source& source, ObjectRef object, ByteRange range, std::shared_ptr<ReadSink> sink)
        : SinkRelay(std::move(sink)), source_(source), object_(std::move(object)), range_(range) {}

    void OnDone(Status status) override {
      status.code() == Code::kStale ? Search("", status) : next()->OnDone(std::move(status));
    }

   private:
    void Search(const std::string& marker, const Status& stale) {
      Fields query = {
          {"encoding-type", "url"}, {"max-keys", "100"}, {"prefix", object_.key}, {"versions", ""}};
      if (!marker.empty()) query.insert({{"key-marker", object_.key}, {"version-id-marker", marker}});
      source_.bucket_.Send({.query = query},
                           CollectReply([self = shared_from_this(), marker, stale](Result<Reply> reply) {
                             self->Receive(std::move(reply), marker, stale);
                           }));
    }

    void Receive(Result<Reply> reply, const std::string& marker, const Status& stale) {
      if (!reply.ok()) return next()->OnDone(reply.status().transient() ? reply.status() : stale);
      const VersionSearch found = SearchVersions(std::move(reply->body), object_.key, object_.version);
      if (!found.next_marker.empty() && found.next_marker != marker) return Search(found.next_marker, stale);
      if (found.id.empty()) return next()->OnDone(stale);
      {
        const Lock lock(source_.mutex_);
        source_.version_ids_[{object_.key, object_.version}] = found.id;
      }
      source_.Get(object_, found.id, range_, next());
    }

    S3Source& source_;
    const ObjectRef object_;
    const ByteRange range_;
  };

  void Get(const ObjectRef& object, const std::string& version_id, ByteRange range,
           std::shared_ptr<ReadSink> sink) {
    S3Request request{.key = object.key, .expected_size = range.size()};
    if (!version_id.empty()) request.query["versionId"] = version_id;
    if (const std::string_view etag = S3Version::Parse(object.version).etag; !etag.empty())
      request.headers["if-match"] = fmt::format("\"{}\"", etag);
    if (range.size() != object.size) request.headers["range"] = RangeValue(range);
    const auto check = [version = object.version](const HttpHead& head) {
      return CheckVersion(head, version);
    };
    bucket_.Send(std::move(request), NewRangeReader(object, range, check, std::move(sink)));
  }

  // Once an ETag has proved worthless, the objects that were listed by it need other versions.
  Status ListKeys(const std::string& prefix, ListSink& sink) override {
    const size_t known = shared_etags_.late_ones();
    FEEDFS_TRY(BucketSource::ListKeys(prefix, sink));
    if (shared_etags_.late_ones() == known) return {};
    sink.Restart();
    return BucketSource::ListKeys(prefix, sink);
  }

  void FetchPage(const std::string& prefix, const PageRequest& page, bool few, PageCallback done) override {
    Fields query = {
        {"encoding-type", "url"}, {"list-type", "2"}, {"max-keys", few ? "1" : "1000"}, {"prefix", prefix}};
    if (!page.token.empty()) {
      query["continuation-token"] = page.token;
    } else if (!page.start_after.empty()) {
      query["start-after"] = prefix + page.start_after;
    }
    const auto parse = [this, prefix,
                        is_first = page.token.empty() && page.start_after.empty()](std::string body) {
      return ParseListPage(std::move(body), prefix, &shared_etags_, is_first);
    };
    bucket_.Send({.query = std::move(query), .expected_size = 256 * kKiB},
                 ReceivePage(parse, std::move(done)));
  }

  SharedETags shared_etags_;
  Mutex mutex_;
  // Of versions that are not the latest, by key and ETag.
  std::map<std::pair<std::string, std::string>, std::string> version_ids_ GUARDED_BY(mutex_);
  S3Bucket bucket_;
};

}  // namespace

Result<std::unique_ptr<Source>> NewS3Source(const std::string& location, const SourceOptions& options) {
  const std::optional<BucketLocation> parsed = BucketLocation::Parse(location);
  if (!parsed) {
    return InvalidError(
        "the bucket's name must be letters, digits, dots and dashes; write s3://bucket/prefix, and give "
        "a host with --endpoint-url");
  }
  FEEDFS_ASSIGN(const S3Config config, LoadS3Config(options));
  return {std::make_unique<S3Source>(config, *parsed, options)};
}

}  // namespace feedfs
