#include "backends/s3/s3_bucket.h"

#include "backends/net/xml.h"
#include "backends/s3/aws_profile.h"

namespace feedfs {

S3Bucket::S3Bucket(S3Config config, std::string name, const SourceOptions& options)
    : config_(std::move(config)),
      name_(std::move(name)),
      region_(config_.region),
      transport_(config_.credentials, config_.http, options) {}

void S3Bucket::Send(S3Request request, std::unique_ptr<ReplyHandler> handler) {
  transport_.Send([this, request = std::move(request)](const auto& keys) { return Sign(request, keys); },
                  std::move(handler));
}

Request S3Bucket::Sign(const S3Request& request, const AuthorizedTransport::Held& keys) {
  Lock lock(mutex_);
  Sent sent{keys, region_, !request.key.empty()};
  lock.unlock();

  Endpoint target = BucketEndpoint(config_, name_, sent.region);
  if (sent.for_object || target.path.empty()) target.path += "/" + EncodePath(request.key);
  const std::string query = EncodeFields(request.query);
  HeaderMap headers = request.headers;
  headers["host"] = target.host;
  if (config_.requester_pays) headers["x-amz-request-payer"] = "requester";
  const char* method = request.upload ? "PUT" : "GET";
  std::string body = request.upload.value_or("");
  if (!keys->is_anonymous())
    SignV4(*keys, {target.path, query, sent.region, std::time(nullptr), "s3", method, body}, headers);
  return {.http = {.url = target.ToString() + (query.empty() ? "" : "?") + query,
                   .headers = HeaderLines(headers),
                   .method = method,
                   .body = std::move(body),
                   .expected_size = request.expected_size,
                   .stall_timeout = request.timeout},
          .explain = [this, sent = std::move(sent), first = request.explain](const HttpHead& head,
                                                                             const std::string& said) {
            if (first) FEEDFS_TRY(first(head, ParseXmlError(said).code));
            return Explain(head, said, sent);
          }};
}

bool S3Bucket::MoveToRegion(const std::string& from, const std::string& to) {
  if (to == from || !IsValidRegion(to)) return false;
  const Lock lock(mutex_);
  if (!std::exchange(region_discovered_, true)) region_ = to;
  return region_ != from;
}

// Ok if the refusal is not about who asked.
Status S3Bucket::ExplainDenial(const HttpHead& head, const std::string& code,
                               const AuthorizedTransport::Held& keys) {
  const auto denial = [&](const std::string& advice) {
    return DeniedError(CauseOf(head, code) + ": " + advice);
  };
  if (code == "InvalidAccessKeyId") {
    return transport_.Rejected(
        keys, denial(fmt::format("{} does not know the access key in {}; check it and --endpoint-url",
                                 where(), keys->origin)));
  }
  if (code == "ExpiredToken" || code == "InvalidToken" || code == "InvalidTokenId" ||
      code == "TokenRefreshRequired") {
    return transport_.Rejected(
        keys, denial(fmt::format("the session token in {} is expired or wrong; renew it", keys->origin)));
  }
  if (code == "SignatureDoesNotMatch")
    return denial(fmt::format("the secret key in {} is wrong; check it", keys->origin));
  if (code == "RequestTimeTooSkewed") return denial("this machine's clock is wrong; set it");
  if (head.status != 401 && head.status != 403) return {};
  if (config_.is_foreign) return denial(std::string(kForeignEndpointRemedy));
  if (keys->is_anonymous()) {
    return transport_.Rejected(keys, denial("access is denied; the request was anonymous, so give keys in "
                                            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or with --profile"));
  }
  return denial(fmt::format(
      "access is denied; the keys in {} need s3:ListBucket and s3:GetObject, or for a public bucket add "
      "--no-sign-request{}",
      keys->origin, config_.requester_pays ? "" : ", or if it bills its readers, --requester-pays"));
}

Status S3Bucket::Explain(const HttpHead& head, const std::string& body, const Sent& sent) {
  const XmlError error = ParseXmlError(body);
  const std::string& code = error.code;
  const int status = head.status;
  const std::string cause = CauseOf(head, code);
  const auto refusal = RefusalsFor(cause);

  if (code == "SlowDown") return {Code::kThrottled, cause};
  FEEDFS_TRY(PassingFault(head, code));
  if (code == "RequestTimeout") return UnavailableError(cause);
  const std::string region(head.Find("x-amz-bucket-region").value_or(error.region));
  if (status <= 400 && MoveToRegion(sent.region, region))
    return refusal(Code::kUnavailable, "the bucket is in " + region);
  if (code == "NoSuchBucket" || code == "InvalidBucketName") {
    return refusal(
        Code::kNotFound,
        fmt::format("there is no bucket '{}' at {}; check its name and --endpoint-url", name_, where()));
  }
  if (code == "NoSuchKey" || code == "NoSuchVersion" || status == 412 || status == 416)
    return sent.for_object
               ? NotFoundError(cause)
               : refusal(Code::kNotFound, "check that --endpoint-url does not end in the bucket's name");
  // As from a proxy while the store behind it restarts. It says nothing of the object.
  if (status == 404 && sent.for_object && code.empty())
    return refusal(Code::kUnavailable, "not from the store");
  if (code == "InvalidObjectState")
    return refusal(Code::kIo,
                   "the object is archived in Glacier; restore it first, with 'aws s3api restore-object'");
  FEEDFS_TRY(ExplainDenial(head, code, sent.keys));
  const std::string said = error.message.empty() ? "this is not the answer of an S3 bucket" : error.message;
  return refusal(status == 404 ? Code::kNotFound : Code::kInvalid,
                 said + "; check --endpoint-url and --region");
}

}  // namespace feedfs
