#include "backends/hub/hub_client.h"

#include "backends/net/credentials.h"
#include "backends/net/json.h"
#include "backends/net/range_reader.h"
#include "backends/source_context.h"
#include "base/await.h"
#include "base/text.h"

namespace feedfs {
namespace {

// An object up to this size that is wanted whole comes in the one request that resolves it.
constexpr uint64_t kResolvedAndRead = kMiB;

constexpr const char* kHub = "https://huggingface.co";

Status CheckHubVersion(const HttpHead& head, std::string_view version) {
  if (version.starts_with(kXetVersionMark))
    return CompareVersions(head.Find("x-xet-hash"), version.substr(kXetVersionMark.size()));
  // A URL with a commit in it has one content for ever, so this is only against a cache that mixes them up.
  const std::string_view commit = SplitAt(version, '@').second;
  return head.Find("x-repo-commit").value_or(commit) == commit
             ? Status()
             : UnavailableError("the Hub sent the file of another commit");
}

}  // namespace

Result<HubConfig> LoadHubConfig(const SourceOptions& options) {
  const std::string usual = FirstOf({GetEnv("HF_ENDPOINT"), kHub});
  HubConfig config;
  FEEDFS_ASSIGN(config.endpoint, ParseEndpoint(FirstOf({options.endpoint_url, usual})));
  FEEDFS_ASSIGN(config.http, HttpOptionsOf(options, GetEnv("REQUESTS_CA_BUNDLE")));
  SourceOptions own = options;
  own.managed_identity = own.requester_pays = false;
  config.settings = SettingsAt(config.endpoint, usual, own);
  config.withholds_token = !MayReceiveTokens(config.endpoint, usual, options);
  FEEDFS_ASSIGN(config.token,
                HubToken::Find(!options.offline && !options.no_sign_request && !config.withholds_token));
  return config;
}

bool IsHubFile(const Url& url) {
  return TakesHubToken(url) || (url.origin() == kHub && Has(url.path, "/resolve/"));
}

bool TakesHubToken(const Url& url) {
  static const Result<Endpoint> hub = ParseEndpoint(FirstOf({GetEnv("HF_ENDPOINT"), std::string(kHub)}));
  return Has(url.path, "/resolve/") && hub.ok() && url.ToString().starts_with(hub->ToString() + "/");
}

std::string HubsCause(const HttpHead& head, const std::string& body) {
  return CauseOf(head, head.Find("x-error-code").value_or(""),
                 FirstOf({std::string(head.Find("x-error-message").value_or("")),
                          JsonValue::Parse(body)["error"].text()}));
}

HubClient::HubClient(HubConfig config, HubLocation location, const SourceOptions& options)
    : config_(std::move(config)),
      location_(std::move(location)),
      connections_(options.host_connections),
      had_access_(options.had_access),
      context_(options.context),
      transport_(config_.http, options.retry_for, &context_->gates) {}

std::string HubClient::ApiUrl(const std::string& call) const {
  return fmt::format("{}/api/{}/{}/{}", config_.endpoint.ToString(), location_.kind, location_.repository,
                     call);
}

bool HubClient::IsAtHub(const std::string& url) const {
  return url.starts_with(config_.endpoint.ToString() + "/");
}

std::string HubClient::ResolveUrl(const ObjectRef& object) const {
  const std::string commit =
      location_.is_bucket() ? "" : EncodeQueryValue(SplitAt(object.version, '@').second) + "/";
  return fmt::format("{}/{}/resolve/{}{}", config_.endpoint.ToString(), location_.WebPath(), commit,
                     EncodePath(object.key));
}

Request HubClient::ToHub(HttpRequest http, Request::Redirects redirects, bool is_read) {
  const std::string token = config_.token->Get();
  const auto explain = [this, token, is_read](const HttpHead& head, const std::string& body) {
    const bool is_about_token = head.status == 401 && IsAtHub(head.url);
    const bool may_pass =
        is_about_token &&
        (config_.token->NoteRefusal(token, HubsCause(head, body)) ||
         (is_read && config_.token->exists() && (had_access_ || transport_.has_succeeded())));
    const Status refusal = Explain(head, body);
    return may_pass ? UnavailableError(refusal.message()) : refusal;
  };
  Request request{
      .http = std::move(http), .redirects = redirects, .connections = connections_, .explain = explain};
  if (!token.empty()) request.private_headers = {"authorization: Bearer " + token};
  return request;
}

Result<Reply> HubClient::Fetch(const std::string& url) {
  return transport_.Fetch(
      ToHub({.url = url, .expected_size = 256 * kKiB}, Request::Redirects::kFollow, false));
}

Status HubClient::CheckAccess(const ObjectRef& object) {
  return Await<Result<std::string>>([&](auto done) { Locate(object, false, std::move(done)); }).status();
}

void HubClient::Locate(const ObjectRef& object, bool is_read, Locator::Located done) {
  const std::string url = ResolveUrl(object);
  locator_.Locate(
      url + object.version, ToHub({.url = url}, Request::Redirects::kWithinOrigin, is_read),
      [version = object.version](const HttpHead& head) { return CheckHubVersion(head, version); },
      std::move(done));
}

// A bucket's file may change. The Hub tells its version with its address at the CDN, which is that of its
// bytes.
void HubClient::Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) {
  const std::string resolve_url = ResolveUrl(object);
  const std::string key = resolve_url + object.version;
  const VersionCheck check = [this, key, version = object.version, resolve_url](const HttpHead& head) {
    if (!location_.is_bucket() || IsAtHub(head.url)) return CheckHubVersion(head, version);
    locator_.Forget(key, resolve_url);
    return UnavailableError("the file has moved to the Hub's CDN");
  };
  if (!location_.is_bucket() && range.size() == object.size && object.size <= kResolvedAndRead &&
      !locator_.Knows(key)) {
    return transport_.Send(ToHub(RangeRequest(resolve_url, object, range), Request::Redirects::kFollow, true),
                           NewRangeReader(object, range, check, std::move(sink)));
  }
  Locate(object, true,
         [this, object, range, sink = std::move(sink), check, key](const Result<std::string>& url) {
           const bool is_at_hub = url.ok() && IsAtHub(*url);
           std::unique_ptr<ReplyHandler> reader = NewRangeReader(
               object, range, is_at_hub ? check : [](const HttpHead&) { return Status(); }, sink);
           if (!url.ok()) return reader->OnDone(url.status());
           HttpRequest http = RangeRequest(*url, object, range);
           transport_.Send(is_at_hub ? ToHub(std::move(http), Request::Redirects::kFollow, true)
                                     : locator_.ToCdn(key, std::move(http)),
                           std::move(reader));
         });
}

Status HubClient::Explain(const HttpHead& head, const std::string& body) const {
  const std::string code(head.Find("x-error-code").value_or(""));
  const std::string cause = HubsCause(head, body);
  const auto refusal = RefusalsFor(cause);
  const HubToken& token = *config_.token;
  if (head.status == 429 && !token.exists())
    return refusal(Code::kThrottled, "the Hub's rate limit is used up; a token in HF_TOKEN raises it");
  if (const Status passing = PassingFault(head); !passing.ok()) return passing.WithMessage(cause);
  if (!IsAtHub(head.url)) return UnavailableError(cause + " from the Hub's CDN");
  if (code == "RevisionNotFound") {
    return refusal(Code::kStale, fmt::format("{} has no such branch, tag or commit; check what follows the "
                                             "@, or if its history was rewritten, list it afresh",
                                             location_.repository));
  }
  const bool is_about_repository =
      code == "RepoNotFound" || Has(head.url, "/revision/") ||
      (location_.is_bucket() && head.url.starts_with(ApiUrl("")) && code != "EntryNotFound");
  if (head.status == 404 && !is_about_repository) return NotFoundError(cause);
  if (head.status != 401 && head.status != 403 && head.status != 404) {
    return refusal(Code::kInvalid, "check the repository and HF_ENDPOINT");
  }
  if (config_.withholds_token) return refusal(Code::kDenied, kForeignEndpointRemedy);
  std::string remedy =
      token.exists() ? "check the token in " + token.origin() : "run 'hf auth login' or set HF_TOKEN";
  if (const std::string earlier = token.refusal(); !earlier.empty())
    remedy += fmt::format("{}, and if it has expired, run 'hf auth login'",
                          earlier == cause ? "" : ", which got " + earlier);
  if (code == "GatedRepo") {
    return refusal(Code::kDenied, fmt::format("the repository is gated; accept its terms at {}/{}, and {}",
                                              config_.endpoint.ToString(), location_.WebPath(), remedy));
  }
  if (head.status == 403) return refusal(Code::kDenied, "access is denied; " + remedy);
  return refusal(
      Code::kDenied,
      fmt::format("the {} is private or does not exist; check its name{}, or {}",
                  location_.is_bucket() ? "bucket" : "repository",
                  location_.kind == "models" ? " (a dataset is hf://datasets/OWNER/NAME)" : "", remedy));
}

}  // namespace feedfs
