#include "backends/s3_bucket.h"

#include <fmt/core.h>

#include "backends/s3_xml.h"
#include "base/hash.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr size_t kMaxSlowSubjects = 4096;
constexpr size_t kMaxErrorBodySize = 64 * kKiB;

bool IsSuccess(const HttpHead& head) { return head.status / 100 == 2; }

}  // namespace

// Passes a success on to the handler, and turns anything else into a Status.
class S3Bucket::Exchange : public HttpHandler {
 public:
  Exchange(S3Bucket& bucket, std::string region, const S3Request& request, std::unique_ptr<S3Handler> handler)
      : bucket_(bucket),
        region_(std::move(region)),
        for_object_(!request.key.empty()),
        subject_(HashTo64(request.key, HashTo64(request.query))),
        patience_(bucket.PatienceFor(subject_)),
        handler_(std::move(handler)) {}

  Duration patience() const { return patience_; }

  bool OnHead(const HttpHead& head) override {
    refused_ = !IsSuccess(head);
    if (!refused_) verdict_ = handler_->OnHead(head);
    return verdict_.ok();
  }

  bool OnBody(std::string_view bytes) override {
    if (refused_) return error_body_.append(bytes).size() < kMaxErrorBodySize;
    verdict_ = handler_->OnBody(bytes);
    return verdict_.ok();
  }

  void OnDone(const HttpHead& head, Status status) override {
    if (head.status == 0 && Clock::now() - sent_at_ >= patience_) bucket_.NoteSilence(subject_, patience_);
    // A refusal that was cut short may have lost the code that marks it as transient.
    if (refused_ && !status.transient())
      status = bucket_.Explain(head, std::move(error_body_), region_, for_object_);
    handler_->OnDone(verdict_.ok() ? std::move(status) : std::move(verdict_));
  }

 private:
  S3Bucket& bucket_;
  const std::string region_;
  const bool for_object_;
  const uint64_t subject_;
  const Duration patience_;
  const TimePoint sent_at_ = Clock::now();
  const std::unique_ptr<S3Handler> handler_;
  bool refused_ = false;
  std::string error_body_;
  Status verdict_;
};

S3Bucket::S3Bucket(S3Config config, std::string name, Duration retry_for)
    : config_(std::move(config)),
      name_(std::move(name)),
      first_patience_(std::clamp<Duration>(retry_for, std::chrono::seconds(2), std::chrono::seconds(15))),
      most_patience_(std::clamp<Duration>(retry_for, first_patience_, std::chrono::minutes(2))),
      region_(config_.region),
      http_({config_.ca_bundle}) {
  if (config_.credentials) signer_.emplace(*config_.credentials);
}

void S3Bucket::Get(S3Request request, std::unique_ptr<S3Handler> handler) {
  std::unique_lock lock(mutex_);
  std::string region = region_;
  lock.unlock();

  Endpoint target = BucketEndpoint(config_, name_, region);
  if (!request.key.empty() || target.path.empty()) target.path += "/" + EncodePath(request.key);
  request.headers["host"] = target.host;
  if (signer_) signer_->Sign(target.path, request.query, region, std::time(nullptr), request.headers);

  HttpRequest http{.url = target.ToString(), .expected_size = request.expected_size};
  if (!request.query.empty()) http.url += "?" + request.query;
  for (const auto& [name, value] : request.headers)
    http.headers.push_back(fmt::format("{}: {}", name, value));
  // Left out of the signature, because proxies rewrite it.
  http.headers.emplace_back("accept-encoding: identity");
  auto exchange = std::make_unique<Exchange>(*this, std::move(region), request, std::move(handler));
  http.stall_timeout = exchange->patience();
  http_.Get(std::move(http), std::move(exchange));
}

Duration S3Bucket::PatienceFor(uint64_t subject) {
  const std::lock_guard lock(mutex_);
  const auto found = slow_subjects_.find(subject);
  return found == slow_subjects_.end() ? first_patience_ : found->second;
}

void S3Bucket::NoteSilence(uint64_t subject, Duration waited) {
  const std::lock_guard lock(mutex_);
  if (slow_subjects_.size() >= kMaxSlowSubjects) slow_subjects_.clear();
  slow_subjects_[subject] = std::min(2 * waited, most_patience_);
}

bool S3Bucket::MoveToRegion(const std::string& from, const std::string& to) {
  if (to == from || !IsValidRegion(to)) return false;
  const std::lock_guard lock(mutex_);
  if (!std::exchange(region_discovered_, true)) region_ = to;
  return region_ != from;
}

std::string S3Bucket::AccessRemedy() const {
  if (!signer_) {
    return "the request was anonymous, so give keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or with "
           "--profile";
  }
  return fmt::format(
      "the keys in {} need s3:ListBucket and s3:GetObject, or for a public bucket add "
      "--no-sign-request",
      config_.credentials_origin);
}

Status S3Bucket::Explain(const HttpHead& head, std::string body, const std::string& region_used,
                         bool for_object) {
  const S3Error error = ParseS3Error(std::move(body));
  const std::string& code = error.code;
  const int status = head.status;
  const std::string cause = fmt::format("HTTP {}{}{}", status, code.empty() ? "" : " ", code);
  const auto refusal = [&](Code kind, const std::string& advice) {
    return Status(kind, cause + ": " + advice);
  };

  if (status == 429 || status == 503 || code == "SlowDown") return {Code::kThrottled, cause};
  if ((status >= 500 && status != 501) || status == 408 || code == "RequestTimeout")
    return {Code::kUnavailable, cause};
  const std::string region(head.Find("x-amz-bucket-region").value_or(error.region));
  if (status <= 400 && MoveToRegion(region_used, region)) {
    return refusal(Code::kUnavailable, "the bucket is in " + region);
  }
  if (code == "NoSuchBucket" || code == "InvalidBucketName") {
    return refusal(
        Code::kNotFound,
        fmt::format("there is no bucket '{}' at {}; check its name and --endpoint-url", name_, where()));
  }
  if (code == "NoSuchKey" || status == 412 || status == 416) return {Code::kStale, cause};
  // As from a proxy while the store behind it restarts. It says nothing of the object.
  if (status == 404 && for_object && code.empty()) return refusal(Code::kUnavailable, "not from the store");
  if (code == "InvalidAccessKeyId") {
    return refusal(Code::kDenied,
                   fmt::format("{} does not know the access key in {}; check it and --endpoint-url", where(),
                               config_.credentials_origin));
  }
  if (code == "SignatureDoesNotMatch") {
    return refusal(Code::kDenied,
                   fmt::format("the secret key in {} is wrong; check it", config_.credentials_origin));
  }
  if (code == "ExpiredToken" || code == "InvalidToken" || code == "InvalidTokenId" ||
      code == "TokenRefreshRequired") {
    return refusal(Code::kDenied,
                   fmt::format("the session token in {} is expired or wrong; renew it and mount again",
                               config_.credentials_origin));
  }
  if (code == "RequestTimeTooSkewed") return refusal(Code::kDenied, "this machine's clock is wrong; set it");
  if (code == "InvalidObjectState") return refusal(Code::kIo, "the object is archived; restore it first");
  if (status == 401 || status == 403) return refusal(Code::kDenied, "access is denied; " + AccessRemedy());
  const std::string said = error.message.empty() ? "this is not the answer of an S3 bucket" : error.message;
  return refusal(status == 404 ? Code::kNotFound : Code::kInvalid,
                 said + "; check --endpoint-url and --region");
}

}  // namespace feedfs
