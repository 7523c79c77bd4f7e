#include "backends/s3/s3_source.h"

#include "backends/listing/bucket_source.h"
#include "backends/s3/s3_reads.h"
#include "base/await.h"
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

class S3Source : public BucketSource {
 public:
  S3Source(const S3Config& config, const BucketLocation& location, const SourceOptions& options)
      : BucketSource(
            AddressOf(config, location, options), location.prefix,
            config.endpoint ? config.endpoint->ToString() : "AWS, in the --region", options.retry_for,
            BucketName::Of(location.bucket).is_directory() ? Listing::kFromAnyFolder : Listing::kFromAnyKey),
        bucket_(config, location.bucket, options) {}
  ~S3Source() override { bucket_.Stop(); }

  std::string credentials() const override { return bucket_.credentials(); }

  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override {
    reads_.Read(object, range, std::move(sink));
  }

  void Stop() override { bucket_.Stop(); }

  OldVersions FateOfOldVersions() override {
    if (bucket_.is_directory()) return OldVersions::kLost;
    const Result<Reply> reply = Await<Result<Reply>>([&](auto done) {
      bucket_.Send({.query = {{"versioning", ""}}, .timeout = 5s}, CollectReply(std::move(done)));
    });
    if (!reply.ok() || !Has(reply->body, "VersioningConfiguration")) return OldVersions::kUnknown;
    return Has(reply->body, ">Enabled</Status>") ? OldVersions::kKept : OldVersions::kLost;
  }

 private:
  Result<ListedObject> Stat(const std::string& key) override {
    const auto explain = [](const HttpHead& head, const XmlError&) {
      return head.status == 404 ? NotFoundError(CauseOf(head)) : Status();
    };
    FEEDFS_ASSIGN(const Reply reply, AwaitReply([&](auto handler) {
                    bucket_.Send({.key = key, .is_head = true, .explain = explain}, std::move(handler));
                  }));
    FEEDFS_ASSIGN(ListedObject object, ObjectOfHead(reply.head));
    // One object does not show whether others have the same ETag.
    if (object.version.empty() || object.mtime_ns > 0)
      object.version = S3Version::WithTime(object.version, object.mtime_ns / kNanosPerSecond, "");
    return object;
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
    Fields query = {{"encoding-type", "url"},
                    {"list-type", "2"},
                    {"max-keys", few ? "1" : "1000"},
                    {"prefix", prefix + page.folder}};
    if (page.only_children) query["delimiter"] = "/";
    if (page.token.starts_with(kMarkerMark)) {
      query["marker"] = page.token.substr(kMarkerMark.size());
    } else if (!page.token.empty()) {
      query["continuation-token"] = page.token;
    } else if (!page.start_after.empty()) {
      query["start-after"] = prefix + page.start_after;
    }
    const auto parse = [this, prefix, page](std::string body) {
      const bool is_first = (page.token + page.start_after + page.folder).empty() && !page.only_children;
      return ParseListPage(std::move(body), prefix, &shared_etags_, is_first, page.only_children);
    };
    bucket_.Send({.query = std::move(query), .expected_size = 256 * kKiB},
                 ReceivePage(parse, std::move(done)));
  }

  SharedETags shared_etags_;
  S3Bucket bucket_;
  S3Reads reads_{bucket_};
};

}  // namespace

Result<std::unique_ptr<Source>> NewS3Source(const std::string& location, const SourceOptions& options) {
  FEEDFS_ASSIGN(const BucketLocation parsed, ParseS3Location(location));
  FEEDFS_ASSIGN(const S3Config config, LoadS3Config(options));
  return {std::make_unique<S3Source>(config, parsed, options)};
}

}  // namespace feedfs
