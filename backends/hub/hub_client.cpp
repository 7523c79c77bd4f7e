#include "backends/hub/hub_client.h"

#include "backends/net/credentials.h"
#include "backends/net/json.h"
#include "backends/net/range_reader.h"
#include "backends/source_context.h"
#include "base/await.h"
#include "base/path.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr size_t kMaxPlaces = 50'000;
// An object up to this size that is wanted whole comes in the one request that resolves it.
constexpr uint64_t kResolvedAndRead = kMiB;

Status FindToken(HubConfig& config) {
  const std::string opt_out = ToLower(FirstOf({GetEnv("HF_HUB_DISABLE_IMPLICIT_TOKEN")}));
  if (opt_out == "1" || opt_out == "true" || opt_out == "yes" || opt_out == "on") return {};
  for (const char* variable : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    config.token = FirstOf({GetEnv(variable)});
    config.token_origin = variable;
    if (!config.token.empty()) return {};
  }
  const std::string home =
      FirstOf({GetEnv("HF_HOME"), FirstOf({GetEnv("XDG_CACHE_HOME"), "~/.cache"}) + "/huggingface"});
  config.token_origin = ExpandTilde(FirstOf({GetEnv("HF_TOKEN_PATH"), home + "/token"}));
  const Result<std::string> token = ReadSecretFile(config.token_origin);
  if (token.ok()) config.token = *token;
  if (token.ok() || token.status().code() == Code::kNotFound) return {};
  return InvalidError("cannot read the Hub's token: " + token.status().message());
}

// A URL with a commit in it has one content for ever, so this is only against a cache that mixes them up.
Status CheckCommit(const HttpHead& head, std::string_view commit) {
  return head.Find("x-repo-commit").value_or(commit) == commit
             ? Status()
             : UnavailableError("the Hub sent the file of another commit");
}

}  // namespace

Result<HubConfig> LoadHubConfig(const SourceOptions& options) {
  const std::string usual = FirstOf({GetEnv("HF_ENDPOINT"), "https://huggingface.co"});
  HubConfig config;
  FEEDFS_ASSIGN(config.endpoint, ParseEndpoint(FirstOf({options.endpoint_url, usual})));
  FEEDFS_ASSIGN(config.http, HttpOptionsOf(options, GetEnv("REQUESTS_CA_BUNDLE")));
  SourceOptions own = options;
  own.managed_identity = false;
  config.settings = SettingsAt(config.endpoint, usual, own);
  config.withholds_token = !MayReceiveTokens(config.endpoint, usual, options);
  if (options.offline || options.no_sign_request || config.withholds_token) return config;
  FEEDFS_TRY(FindToken(config));
  if (IsHeaderWord(config.token)) return config;
  return InvalidError("the token in " + config.token_origin +
                      " holds a space or a line break; copy it again");
}

HubClient::HubClient(HubConfig config, HubLocation location, const SourceOptions& options)
    : config_(std::move(config)),
      location_(std::move(location)),
      connections_(options.host_connections),
      context_(options.context),
      transport_(config_.http, options.retry_for, &context_->gates) {}

std::string HubClient::ApiUrl(const std::string& call) const {
  return fmt::format("{}/api/{}/{}/{}", config_.endpoint.ToString(), location_.kind, location_.repository,
                     call);
}

std::string HubClient::ResolveUrl(const ObjectRef& object) const {
  return fmt::format("{}/{}/resolve/{}/{}", config_.endpoint.ToString(), location_.WebPath(),
                     EncodeQueryValue(SplitAt(object.version, '@').second), EncodePath(object.key));
}

Request HubClient::ToHub(HttpRequest http, Request::Redirects redirects) {
  Request request{
      .http = std::move(http),
      .redirects = redirects,
      .connections = connections_,
      .explain = [this](const HttpHead& head, const std::string& body) { return Explain(head, body); }};
  if (!config_.token.empty()) request.private_headers = {"authorization: Bearer " + config_.token};
  return request;
}

Result<Reply> HubClient::Fetch(const std::string& url) {
  return transport_.Fetch(ToHub({.url = url, .expected_size = 256 * kKiB}, Request::Redirects::kFollow));
}

Status HubClient::CheckAccess(const ObjectRef& object) {
  return Await<Result<std::string>>([&](auto done) { Locate(ResolveUrl(object), std::move(done)); }).status();
}

void HubClient::Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) {
  const std::string resolve_url = ResolveUrl(object);
  const VersionCheck check = [commit = std::string(SplitAt(object.version, '@').second)](
                                 const HttpHead& head) { return CheckCommit(head, commit); };
  Lock lock(mutex_);
  const bool located = places_.contains(resolve_url);
  lock.unlock();
  if (!located && range.size() == object.size && object.size <= kResolvedAndRead) {
    return transport_.Send(ToHub(RangeRequest(resolve_url, object, range), Request::Redirects::kFollow),
                           NewRangeReader(object, range, check, std::move(sink)));
  }
  Locate(resolve_url,
         [this, object, range, sink = std::move(sink), check, resolve_url](const Result<std::string>& url) {
           std::unique_ptr<ReplyHandler> reader = NewRangeReader(object, range, check, sink);
           if (!url.ok()) return reader->OnDone(url.status());
           Request request = ToHub(RangeRequest(*url, object, range), Request::Redirects::kFollow);
           if (!url->starts_with(config_.endpoint.ToString() + "/")) {
             request.private_headers.clear();
             request.connections = 0;
             request.explain = [this, resolve_url](const HttpHead& head, const std::string&) {
               return ExplainCdn(head, resolve_url);
             };
           }
           transport_.Send(std::move(request), std::move(reader));
         });
}

void HubClient::Locate(const std::string& resolve_url, Located done) {
  Lock lock(mutex_);
  if (places_.size() >= kMaxPlaces && !places_.contains(resolve_url))
    std::erase_if(places_, [](const auto& place) { return place.second.waiting.empty(); });
  Place& place = places_[resolve_url];
  if (const std::string url = place.url; !url.empty()) {
    lock.unlock();
    return done(url);
  }
  place.waiting.push_back(std::move(done));
  if (place.waiting.size() > 1) return;
  lock.unlock();
  // With a Range, the CDN's URL would be signed for that range alone.
  transport_.Send(
      ToHub({.url = resolve_url, .method = "HEAD"}, Request::Redirects::kWithinOrigin),
      CollectReply([this, resolve_url](const Result<Reply>& reply) { OnLocated(resolve_url, reply); }));
}

void HubClient::OnLocated(const std::string& resolve_url, const Result<Reply>& reply) {
  const auto locate = [&]() -> Result<std::string> {
    FEEDFS_TRY(reply.status());
    const HttpHead& head = reply->head;
    if (head.status / 100 == 2) return head.url;
    // The transport has checked both.
    return Url::Parse(head.url).value().Follow(head.Find("location").value()).value().ToString();
  };
  const Result<std::string> url = locate();
  Lock lock(mutex_);
  const std::vector<Located> waiting = std::exchange(places_[resolve_url].waiting, {});
  if (url.ok()) {
    places_[resolve_url].url = *url;
  } else {
    places_.erase(resolve_url);
  }
  lock.unlock();
  for (const Located& done : waiting) done(url);
}

Status HubClient::ExplainCdn(const HttpHead& head, const std::string& resolve_url) {
  FEEDFS_TRY(PassingFault(head));
  // Its URLs expire, and only the Hub can say that a file is gone.
  const Lock lock(mutex_);
  const auto place = places_.find(resolve_url);
  if (place != places_.end() && place->second.url == head.url) places_.erase(place);
  return UnavailableError(CauseOf(head) + " from the Hub's CDN");
}

Status HubClient::Explain(const HttpHead& head, const std::string& body) const {
  const std::string code(head.Find("x-error-code").value_or(""));
  const std::string cause = CauseOf(head, code);
  const auto refusal = RefusalsFor(cause);
  if (head.status == 429 && config_.token.empty())
    return refusal(Code::kThrottled, "the Hub's rate limit is used up; a token in HF_TOKEN raises it");
  FEEDFS_TRY(PassingFault(head, code));
  if (!head.url.starts_with(config_.endpoint.ToString() + "/"))
    return UnavailableError(cause + " from the Hub's CDN");
  if (code == "RevisionNotFound") {
    return refusal(Code::kStale, fmt::format("{} has no such branch, tag or commit; check what follows the "
                                             "@, or if its history was rewritten, list it afresh",
                                             location_.repository));
  }
  const bool is_about_repository = code == "RepoNotFound" || Has(head.url, "/revision/");
  if (head.status == 404 && !is_about_repository) return NotFoundError(cause);
  if (head.status != 401 && head.status != 403 && head.status != 404) {
    const std::string said =
        FirstOf({std::string(head.Find("x-error-message").value_or("")),
                 JsonValue::Parse(body)["error"].text(), "this is not the Hub's answer"});
    return refusal(Code::kInvalid, said.substr(0, 300) + "; check the repository and HF_ENDPOINT");
  }
  if (config_.withholds_token) return refusal(Code::kDenied, kForeignEndpointRemedy);
  const std::string token = config_.token.empty() ? "run 'hf auth login' or set HF_TOKEN"
                                                  : "check the token in " + config_.token_origin;
  if (code == "GatedRepo") {
    return refusal(Code::kDenied, fmt::format("the repository is gated; accept its terms at {}/{}, and {}",
                                              config_.endpoint.ToString(), location_.WebPath(), token));
  }
  return refusal(
      Code::kDenied,
      fmt::format("the repository is private or does not exist; check its name{}, or {}",
                  location_.kind == "models" ? " (a dataset is hf://datasets/OWNER/NAME)" : "", token));
}

}  // namespace feedfs
