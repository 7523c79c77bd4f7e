#include "backends/blob_store.h"
#include "backends/listing/bucket_source.h"
#include "backends/net/dates.h"
#include "backends/net/range_reader.h"
#include "backends/s3/s3_bucket.h"
#include "base/text.h"

namespace feedfs {
namespace {

std::string WithOwnFlags(std::string message, const std::string& flag_prefix) {
  if (flag_prefix == "--") return message;
  const auto replace = [&](std::string_view flag, const std::string& own) {
    if (const size_t at = message.find(flag); at != std::string::npos) message.replace(at, flag.size(), own);
  };
  replace("--endpoint-url", flag_prefix + "endpoint-url");
  replace("--profile", flag_prefix + "profile");
  replace("--region", "AWS_REGION");
  replace("--ca-bundle", "AWS_CA_BUNDLE");
  return message;
}

// Gives up on a reply that trickles, which the transport would not.
class ReplyDeadline : public ReplyHandler {
 public:
  ReplyDeadline(std::unique_ptr<ReplyHandler> next, Duration timeout)
      : next_(std::move(next)), timeout_(timeout) {}
  Status OnHead(const HttpHead& head) override { return next_->OnHead(head); }
  Status OnBody(std::string_view bytes) override { return next_->OnBody(bytes); }
  void OnDone(Status status) override {
    const bool late = status.code() == Code::kCancelled && is_abandoned();
    next_->OnDone(late ? UnreachableError("no answer within " + FormatDuration(timeout_))
                       : std::move(status));
  }
  bool is_abandoned() const override { return Clock::now() - sent_at_ > timeout_; }

 private:
  const std::unique_ptr<ReplyHandler> next_;
  const Duration timeout_;
  const TimePoint sent_at_ = Clock::now();
};

Result<BlobStore::Blob> BlobOf(Reply reply, std::optional<ByteRange> range) {
  const int64_t written = ParseHttpTime(reply.head.Find("last-modified").value_or(""));
  const int64_t now = ParseHttpTime(reply.head.Find("date").value_or(""));
  // Both are in whole seconds.
  const std::chrono::seconds age(written == 0 ? 0 : std::clamp<int64_t>(now - written - 1, 0, 86400));
  if (range && reply.head.status == 200)
    reply.body = reply.body.substr(std::min(range->begin, reply.body.size()), range->size());
  return BlobStore::Blob{std::move(reply.body), age};
}

class S3BlobStore : public BlobStore {
 public:
  S3BlobStore(const S3Config& config, const BucketLocation& location, std::string flag_prefix,
              const SourceOptions& options)
      : name_("s3://" + location.ToString()),
        location_(location),
        flag_prefix_(std::move(flag_prefix)),
        bucket_(config, location.bucket, options) {}

  const std::string& name() const override { return name_; }

  void Get(const std::string& key, std::optional<ByteRange> range, Duration timeout,
           std::function<void(Result<Blob>)> done) override {
    S3Request request{.expected_size = range ? range->size() : 64 * kKiB};
    if (range) request.headers["range"] = RangeValue(*range);
    Send(key, std::move(request), timeout, [range, done = std::move(done)](Result<Reply> reply, int refusal) {
      if (refusal == 416) return done(Blob());
      done(reply.ok() ? BlobOf(*std::move(reply), range) : reply.status());
    });
  }

  void Put(const std::string& key, std::string bytes, bool only_if_new, Duration timeout,
           std::function<void(Result<Outcome>)> done) override {
    S3Request request{.headers = {{"content-type", "application/octet-stream"}}, .upload = std::move(bytes)};
    if (only_if_new) request.headers["if-none-match"] = "*";
    Send(key, std::move(request), timeout,
         [only_if_new, done = std::move(done)](const Result<Reply>& reply, int refusal) {
           if (only_if_new && refusal == 412) return done(Outcome::kExists);
           if (only_if_new && refusal == 501) return done(Outcome::kUnsupported);
           done(reply.ok() ? Result(Outcome::kWritten) : reply.status());
         });
  }

  void Stop() override { bucket_.Stop(); }

 private:
  // `done` also gets the HTTP status of a refusal, or 0.
  void Send(const std::string& key, S3Request request, Duration timeout,
            std::function<void(Result<Reply>, int refusal)> done) {
    request.key = location_.prefix + (location_.prefix.empty() || key.empty() ? "" : "/") + key;
    // A store may be silent while it takes in an upload.
    if (request.upload) request.timeout = timeout;
    const auto refusal = std::make_shared<int>();
    request.explain = [this, refusal, writes = request.upload.has_value()](const HttpHead& head,
                                                                           const XmlError& error) {
      *refusal = error.code == "ConditionalRequestConflict" ? 412 : head.status;
      return Explain(*refusal, head, error, writes);
    };
    auto collector = CollectReply([this, refusal, done = std::move(done)](Result<Reply> reply) {
      if (reply.ok()) return done(std::move(reply), 0);
      done(reply.status().WithMessage(WithOwnFlags(reply.status().message(), flag_prefix_)), *refusal);
    });
    bucket_.Send(std::move(request), std::make_unique<ReplyDeadline>(std::move(collector), timeout));
  }

  Status Explain(int refusal, const HttpHead& head, const XmlError& error, bool writes) const {
    const std::string& code = error.code;
    const std::string cause = CauseOf(head, code, error.message);
    if (refusal == 416) return IoError("it ends before that range");
    if (refusal == 412) return IoError("it exists");
    if (refusal == 501) return IoError("the store does not implement this request");
    if (head.status == 507 || Has(code, "Quota")) return NoSpaceError(cause + ": it is full");
    if (code == "NoSuchBucket" || code == "InvalidBucketName") {
      return InvalidError("there is no bucket '{}' at {}; create it, or check --endpoint-url",
                          location_.bucket, bucket_.where());
    }
    if (code != "AccessDenied") return {};
    return DeniedError("{}: access is denied; it takes {}, so check --profile (the keys: {})", cause,
                       writes ? "s3:PutObject" : "s3:GetObject and s3:ListBucket", bucket_.credentials());
  }

  const std::string name_;
  const BucketLocation location_;
  const std::string flag_prefix_;
  S3Bucket bucket_;
};

}  // namespace

bool IsS3Url(std::string_view url) {
  return ToLower(url).starts_with("s3://") || ToLower(url).starts_with("s3a://");
}

Result<std::unique_ptr<BlobStore>> OpenBlobStore(const std::string& url, const SourceOptions& options,
                                                 const std::string& flag_prefix) {
  const Result<BucketLocation> location =
      IsS3Url(url) ? ParseS3Location(url.substr(url.find("://") + 3))
                   : InvalidError("write it as s3://bucket/prefix, and give a host with --endpoint-url");
  const Result<S3Config> config = location.ok() ? LoadS3Config(options) : location.status();
  if (!config.ok()) return config.status().WithMessage(WithOwnFlags(config.status().message(), flag_prefix));
  return {std::make_unique<S3BlobStore>(*config, *location, flag_prefix, options)};
}

}  // namespace feedfs
