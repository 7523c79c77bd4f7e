#include "backends/net/credentials.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <condition_variable>

#include "backends/net/crypto.h"
#include "backends/net/json.h"
#include "backends/net/xml.h"
#include "base/backoff.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr Duration kBetweenRenewals = 1s;
constexpr WallTime kSecond = 1000;
constexpr WallTime kRenewalLead = 15 * 60 * kSecond;
constexpr WallTime kLastUseLead = 30 * kSecond;

}  // namespace

CredentialProvider Always(Credential credential) {
  return [credential = std::move(credential)](const CredentialContext&) { return credential; };
}

Status ExplainProvider(const HttpHead& head, const std::string& body, const std::string& what) {
  const JsonValue json = JsonValue::Parse(body);
  const XmlError xml = ParseXmlError(body);
  const std::string code = FirstOf({xml.code, json["error"].text(), json["error"]["status"].text()});
  const bool is_text = head.Find("metadata-flavor") == "Google" && !json.is_object();
  const std::string said = FirstOf({xml.message, json["error_description"].text(), json["message"].text(),
                                    json["error"]["message"].text(), is_text ? body : ""});
  const Status passing = PassingFault(head);
  Code kind = head.status == 404 ? Code::kNotFound : Code::kDenied;
  if (!passing.ok() || code == "Throttling" || code == "IDPCommunicationError") kind = Code::kUnavailable;
  std::string cause = CauseOf(head, code, said);
  std::ranges::replace_if(
      cause, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return {kind, fmt::format("{} answers {}", what, cause)};
}

Result<Reply> FetchWhenReady(const CredentialContext& context, Request request,
                             const std::function<Duration(int)>& patience) {
  int status = 0;
  request.explain = [&status, explain = request.explain](const HttpHead& head, const std::string& body) {
    status = head.status;
    return explain(head, body);
  };
  const TimePoint began = Clock::now();
  for (int failures = 1;; ++failures, status = 0) {
    Result<Reply> reply = context.transport.Fetch(request);
    if (reply.ok() || Clock::now() - began >= patience(status)) return reply;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, context.stop, Backoff(failures), [] { return false; });
    if (context.stop.stop_requested()) return Stopping();
  }
}

bool IsMachineOf(std::string_view maker) {
  // Older instances of Amazon's have its name only in the second.
  return std::ranges::any_of(std::array{"sys_vendor", "bios_version"}, [&](const char* name) {
    const Result<std::string> text = ReadFile(fmt::format("/sys/class/dmi/id/{}", name), 64 * kKiB);
    return text.ok() && Has(ToLower(*text), ToLower(maker));
  });
}

Result<std::string> AskTool(const CredentialContext& context, const std::vector<std::string>& words) {
  const Result<std::string> output = RunForOutput(words, context.folder, 2min, context.stop);
  if (output.ok()) return std::string(Trim(*output));
  return DeniedError("'{}' failed ({}); try it in a shell", fmt::join(words, " "), output.status().message());
}

std::optional<std::string> SignJwt(Fields header, const Fields& claims, std::string_view pem) {
  header.insert({{"alg", "RS256"}, {"typ", "JWT"}});
  const time_t now = time(nullptr);
  const std::string body =
      JsonValue().With(claims).insert(1, fmt::format(R"("iat":{},"exp":{},)", now, now + 3600));
  const std::string message = Base64Url(JsonValue().With(header)) + "." + Base64Url(body);
  const std::optional<std::string> signature = SignRs256(pem, message);
  return signature ? std::optional(message + "." + Base64Url(*signature)) : std::nullopt;
}

std::string WasAnonymous(const Credential& credential) {
  return credential.hint.empty()
             ? "the request was anonymous, so"
             : fmt::format("the request was anonymous, since {}; mend that, or", credential.hint);
}

Request FormRequest(const std::string& url, const Fields& form, const std::string& what) {
  return {.http = {.url = url, .method = "POST", .body = EncodeFields(form)},
          .explain = std::bind(ExplainProvider, std::placeholders::_1, std::placeholders::_2, what)};
}

Request MetadataRequest(const CredentialContext& context, const std::string& url,
                        std::vector<std::string> headers, const std::string& what) {
  Request request = FormRequest(url, {}, what);
  request.http = {.url = url,
                  .headers = std::move(headers),
                  .stall_timeout = std::chrono::seconds(context.insistent ? 5 : 1),
                  .direct = true};
  return request;
}

Result<Credential> ParseAccessToken(const Result<Reply>& reply, const std::string& origin) {
  FEEDFS_TRY(reply.status());
  const JsonValue grant = JsonValue::Parse(reply->body);
  Credential credential{.token = grant["access_token"].text(), .origin = origin};
  if (credential.token.empty()) return UnavailableError("the reply for " + origin + " has no token");
  constexpr uint64_t kUsualLife = 3600;
  // Some of Azure's services give only the time.
  const std::optional<uint64_t> end = ParseUnsigned(grant["expires_on"].text());
  const uint64_t life =
      std::min(24 * kUsualLife, end ? Excess(*end, time(nullptr))
                                    : ParseUnsigned(grant["expires_in"].text()).value_or(kUsualLife));
  credential.expires = time(nullptr) + static_cast<int64_t>(life);
  return credential;
}

bool MayReceiveTokens(const Endpoint& endpoint, const std::string& usual, const SourceOptions& options) {
  const Result<Endpoint> expected = ParseEndpoint(usual);
  return !options.foreign_endpoint || (expected.ok() && *expected == endpoint);
}

SourceSettings SettingsAt(const Endpoint& endpoint, const std::string& usual, SourceOptions options) {
  options.foreign_endpoint = !MayReceiveTokens(endpoint, usual, options);
  options.endpoint_url = endpoint.ToString();
  options.region = options.profile = "";
  return options.ToSettings();
}

Result<std::string> ReadSecretFile(const std::string& path) {
  FEEDFS_ASSIGN(const std::string bytes, ReadFile(path, kMiB));
  const Result<std::string> text = DecodeText(bytes);
  if (text.ok()) return std::string(Trim(*text));
  return InvalidError(path + ": " + text.status().message() + "; save it as UTF-8");
}

AuthorizedTransport::AuthorizedTransport(CredentialProvider provider, const HttpOptions& http,
                                         const SourceOptions& options)
    : provider_(std::move(provider)),
      had_access_(options.had_access),
      folder_(ResolvePath(".")),
      store_(http, options.retry_for),
      credential_context_(http, options.retry_for) {}

void AuthorizedTransport::Send(Builder build, std::unique_ptr<ReplyHandler> handler) {
  const WallTime now = WallNow();
  Lock lock(mutex_);
  if (now >= usable_until_) {
    waiting_.emplace_back(std::move(build), std::move(handler));
    return StartRenewal();
  }
  if (now >= renew_at_) StartRenewal();
  const Held held = current_;
  lock.unlock();
  store_.Send(build(held), std::move(handler));
}

void AuthorizedTransport::StartRenewal() {
  if (!std::exchange(renewing_, true)) renewer_.Post([this] { Renew(); });
}

void AuthorizedTransport::Renew() {
  Lock lock(mutex_);
  if (failure_.ok() || Clock::now() >= renewed_at_ + kBetweenRenewals) {
    const bool insistent = current_ != nullptr;
    lock.unlock();
    Result<Credential> fresh = provider_({credential_context_, stop_.get_token(), insistent, folder_});
    if (fresh.ok() && !IsHeaderWord(fresh->id + fresh->token))
      fresh = InvalidError("a key or token from " + fresh->origin + " is not plain text");
    lock.lock();
    // Going on anonymously would turn a pause into denied reads.
    if (fresh.ok() && fresh->is_anonymous() && current_ && !current_->is_anonymous())
      fresh = UnavailableError(FirstOf({fresh->hint, "there are none any more from " + current_->origin}));
    renewed_at_ = Clock::now();
    failure_ = fresh.status();
    if (fresh.ok()) Keep(*std::move(fresh));
  }
  const WallTime now = WallNow();
  if (!failure_.ok() && now < usable_until_ && !stop_.stop_requested()) {
    LogWarning("cannot renew the credentials, which have not expired yet: " + failure_.message());
    renew_at_ = now + std::max(kSecond, (usable_until_ - now) / 8);
  }
  const Held held = current_;
  // Whatever a provider lacks, it is not the object.
  const Status failure = failure_.ok() ? failure_
                                       : Softened({failure_.transient() ? failure_.code() : Code::kDenied,
                                                   "cannot get credentials: " + failure_.message()});
  auto waiting = std::exchange(waiting_, {});
  renewing_ = false;
  lock.unlock();
  for (auto& [build, handler] : waiting) {
    if (stop_.stop_requested()) {
      handler->OnDone(Stopping());
    } else {
      failure.ok() ? store_.Send(build(held), std::move(handler)) : handler->OnDone(failure);
    }
  }
}

void AuthorizedTransport::Keep(Credential credential) {
  renew_at_ = usable_until_ = INT64_MAX;
  if (credential.expires != 0) {
    const WallTime now = WallNow();
    // If it seems to have expired, a clock may be wrong, and the store is the judge.
    const WallTime life =
        std::max(2 * kSecond, std::min(credential.expires, INT64_MAX / kSecond) * kSecond - now);
    renew_at_ = now + life - std::min(kRenewalLead, life / 2);
    usable_until_ = now + life - std::min(kLastUseLead, life / 8);
  }
  current_ = std::make_shared<const Credential>(std::move(credential));
}

Status AuthorizedTransport::Softened(const Status& failure) const {
  return had_access_ || store_.has_succeeded() ? UnavailableError(failure.message()) : failure;
}

Status AuthorizedTransport::Rejected(const Held& used, const Status& refusal) {
  const Lock lock(mutex_);
  if (used->is_anonymous() && !used->is_guess) return refusal;
  if (used != current_ || usable_until_ == 0) return UnavailableError(refusal.message());
  const bool first = !std::exchange(was_rejected_, true);
  if (!first && Clock::now() < renewed_at_ + kBetweenRenewals) return Softened(refusal);
  usable_until_ = 0;
  return first ? UnavailableError(refusal.message()) : Softened(refusal);
}

std::string AuthorizedTransport::origin() const {
  const Lock lock(mutex_);
  return current_ && !current_->is_anonymous() ? current_->origin : std::string(kAnonymousAccess);
}

void AuthorizedTransport::Stop() {
  stop_.request_stop();
  credential_context_.Stop();
  store_.Stop();
  // The handlers that either of them ends may send again, so neither is done before the other is.
  renewer_.Drain();
  store_.Stop();
  renewer_.Drain();
}

}  // namespace feedfs
