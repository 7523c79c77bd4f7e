#include "backends/s3/s3_bucket.h"

#include <array>

#include "backends/net/crypto.h"
#include "backends/s3/aws_services.h"
#include "base/text.h"

namespace feedfs {
namespace {

// At any HTTP status.
bool IsThrottling(std::string_view code) {
  constexpr std::array kCodes = {"SlowDown",
                                 "RequestLimitExceeded",
                                 "BandwidthLimitExceeded",
                                 "LimitExceededException",
                                 "TooManyRequestsException",
                                 "PriorRequestNotComplete",
                                 "ProvisionedThroughputExceededException",
                                 "TransactionInProgressException"};
  return Has(code, "Throttl") || IsIn(code, kCodes);
}

// Of CoreWeave, Alibaba, Huawei and Tencent.
constexpr std::array kPathStyleRefusals = {"PathStyleRequestNotAllowed", "SecondLevelDomainForbidden",
                                           "VirtualHostDomainRequired", "PathStyleDomainForbidden"};

}  // namespace

S3Bucket::S3Bucket(S3Config config, std::string name, const SourceOptions& options)
    : config_(std::move(config)),
      name_(std::move(name)),
      transport_(is_directory() ? std::bind_front(&S3Bucket::CreateSession, this) : config_.credentials,
                 config_.http, options) {}

void S3Bucket::Send(S3Request request, std::unique_ptr<ReplyHandler> handler) {
  transport_.Send(
      [this, request = std::move(request)](const auto& keys) { return Sign(request, keys, is_directory()); },
      std::move(handler));
}

void S3Bucket::SendElsewhere(HttpRequest http, std::unique_ptr<ReplyHandler> handler) {
  const auto explain = [](const HttpHead& head, const std::string& body) {
    const XmlError error = ParseXmlError(body);
    return UnavailableError(CauseOf(head, error.code, error.message) + " from where the store redirects to");
  };
  transport_.SendBare({.http = std::move(http), .redirects = Request::Redirects::kFollow, .explain = explain},
                      std::move(handler));
}

// A session lasts five minutes.
Result<Credential> S3Bucket::CreateSession(const CredentialContext& context) {
  constexpr int64_t kLead = int64_t{15} * 60;
  Credential opener = std::exchange(session_opener_, {});
  if (opener.expires < time(nullptr) + kLead) {
    FEEDFS_ASSIGN(opener, config_.credentials(context));
  }
  if (opener.is_anonymous() || !IsHeaderWord(opener.id + opener.token)) return opener;
  const auto explain = [&](const HttpHead& head, const XmlError& error) {
    if (head.status != 401 && head.status != 403 && !Has(error.code, "Token")) return Status();
    return DeniedError("{}: check the keys in {}, which need s3express:CreateSession",
                       CauseOf(head, error.code, error.message), opener.origin);
  };
  const Request ask =
      Sign({.query = {{"session", ""}}, .explain = explain}, std::make_shared<Credential>(opener), false);
  Result<Reply> answer = context.transport.Fetch(ask);
  // A failure is remembered for a second, which would use up the time that a listing has for first contact.
  if (answer.status().code() == Code::kUnreachable) answer = context.transport.Fetch(ask);
  FEEDFS_ASSIGN(Reply reply, std::move(answer));
  pugi::xml_document document;
  LoadXml(reply.body, document);
  FEEDFS_ASSIGN(Credential session,
                KeysFromXml(document.document_element().child("Credentials"), opener.origin));
  session.region = opener.region;
  session_opener_ = std::move(opener);
  return session;
}

Request S3Bucket::Sign(const S3Request& request, const AuthorizedTransport::Held& keys, bool are_of_session) {
  Lock lock(mutex_);
  Sent sent{keys, manner_, !request.key.empty(), request.upload.has_value()};
  lock.unlock();
  std::string& region = sent.manner.region;
  if (region.empty()) region = FirstOf({parsed_.region, keys->region, config_.region});

  Endpoint target = BucketEndpoint(config_, parsed_, region, sent.manner.refuses_paths);
  if (sent.for_object || target.path.empty()) target.path += "/" + EncodePath(request.key);
  const std::string query = EncodeFields(request.query);
  HeaderMap headers = request.headers;
  headers["host"] = target.host;
  if (config_.requester_pays) headers["x-amz-request-payer"] = "requester";
  const char* method = request.upload ? "PUT" : request.is_head ? "HEAD" : "GET";
  std::string body = request.upload.value_or("");
  if (request.upload && sent.manner.wants_md5) headers["content-md5"] = Base64(Md5(body));
  SignedParts parts{target.path, query, region, std::time(nullptr), is_directory() ? "s3express" : "s3",
                    method,      body};
  if (are_of_session) parts.token_header = "x-amz-s3session-token";
  if (!keys->is_anonymous()) SignV4(*keys, parts, headers);
  // Unsigned, since Google's front end rewrites it.
  if (request.accepts_gzip) headers["accept-encoding"] = "gzip";
  return {.http = {.url = target.ToString() + (query.empty() ? "" : "?") + query,
                   .headers = HeaderLines(headers),
                   .method = method,
                   .body = std::move(body),
                   .expected_size = request.expected_size,
                   .stall_timeout = request.timeout},
          .explain = [this, sent = std::move(sent), first = request.explain](const HttpHead& head,
                                                                             const std::string& said) {
            const XmlError error = ParseXmlError(said);
            if (const std::string lesson = Learn(head, error, sent); !lesson.empty())
              return UnavailableError("{}: {}", CauseOf(head, error.code), lesson);
            if (first) FEEDFS_TRY(first(head, error));
            return Explain(head, error, sent);
          }};
}

std::string S3Bucket::Learn(const HttpHead& head, const XmlError& error, const Sent& sent) {
  const std::string region(head.Find("x-amz-bucket-region").value_or(error.region));
  const Lock lock(mutex_);
  if (head.status <= 400 && region != sent.manner.region && IsValidRegion(region)) {
    if (manner_.region.empty()) manner_.region = region;
    if (manner_.region != sent.manner.region) return "the bucket is in " + region;
  }
  if (!sent.manner.refuses_paths && IsIn(error.code, kPathStyleRefusals)) {
    manner_.refuses_paths = true;
    return "the store wants the bucket in the host's name";
  }
  // As a bucket with Object Lock answers. Others are spared the sum.
  if (sent.is_upload && !sent.manner.wants_md5 && head.status == 400 &&
      (error.code == "InvalidRequest" || error.code == "MissingContentMD5")) {
    manner_.wants_md5 = true;
    return "the store may want a checksum";
  }
  return "";
}

// Ok if the refusal is not about who asked.
Status S3Bucket::ExplainDenial(const HttpHead& head, const XmlError& error, const Sent& sent) {
  const std::string& code = error.code;
  const AuthorizedTransport::Held& keys = sent.keys;
  const auto denial = [&](const std::string& advice) {
    return DeniedError(CauseOf(head, code, error.message) + ": " + advice);
  };
  if (code == "InvalidAccessKeyId") {
    return transport_.Rejected(
        keys,
        denial(fmt::format(
            "{} does not know the access key in {}; check it and {}", where(), keys->origin,
            config_.endpoint ? "--endpoint-url" : "--endpoint-url, or for GovCloud or China, --region")));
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
    return transport_.Rejected(
        keys,
        denial(fmt::format(
            "access is denied; {} give keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or with --profile",
            WasAnonymous(*keys))));
  }
  // Any advice of ours would be a guess, where the store names the action or the policy.
  if (Has(error.message, "not authorized") || (!code.empty() && code != "AccessDenied"))
    return denial(fmt::format("access is denied to the keys in {}; mend what the store names", keys->origin));
  return denial(
      fmt::format("access is denied; the keys in {} need {}, or for a public bucket add --no-sign-request{}",
                  keys->origin,
                  sent.for_object ? "s3:GetObject, and kms:Decrypt if the object is under a KMS key"
                                  : "s3:ListBucket and s3:GetObject",
                  config_.requester_pays ? "" : ", or if it bills its readers, --requester-pays"));
}

Status S3Bucket::Explain(const HttpHead& head, const XmlError& error, const Sent& sent) {
  const std::string& code = error.code;
  const int status = head.status;
  const std::string cause = CauseOf(head, code, error.message);
  const auto refusal = RefusalsFor(cause);

  if (IsThrottling(code)) return {Code::kThrottled, cause};
  FEEDFS_TRY(PassingFault(head, code, error.message));
  if (code.starts_with("RequestTimeout")) return UnavailableError(cause);
  if (code == "NoSuchBucket" || code == "InvalidBucketName" || code == "NoSuchAccessPoint") {
    return refusal(
        Code::kNotFound,
        fmt::format("there is no bucket '{}' at {}; check its name and --endpoint-url", name_, where()));
  }
  if (code == "NoSuchKey" || code == "NoSuchVersion" || status == 412 || status == 416)
    return sent.for_object
               ? NotFoundError(CauseOf(head, code))
               : refusal(Code::kNotFound, "check that --endpoint-url does not end in the bucket's name");
  // As from a proxy while the store behind it restarts. It says nothing of the object.
  if (status == 404 && sent.for_object && code.empty())
    return refusal(Code::kUnavailable, "not from the store");
  if (code == "InvalidObjectState")
    return refusal(Code::kIo,
                   "the object is archived in Glacier; restore it first, with 'aws s3api restore-object'");
  FEEDFS_TRY(ExplainDenial(head, error, sent));
  if (code.starts_with("KMS."))
    return refusal(Code::kDenied, "the object's key cannot be used; check it in KMS");
  return refusal(status == 404 ? Code::kNotFound : Code::kInvalid,
                 fmt::format("{}check --endpoint-url and --region",
                             code.empty() ? "this is not the answer of an S3 bucket; " : ""));
}

}  // namespace feedfs
