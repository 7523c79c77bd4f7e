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

}  // namespace

CredentialProvider Always(Credential credential) {
  return [credential = std::move(credential)](const CredentialContext&) { return credential; };
}

Result<Reply> FetchWhenReady(const CredentialContext& context, Request request,
                             const std::function<Duration(int)>& timeout) {
  int status = 0;
  request.explain = [&status, explain = request.explain](const HttpHead& head, const std::string& body) {
    status = head.status;
    return explain(head, body);
  };
  const TimePoint began = Clock::now();
  for (int failures = 1;; ++failures, status = 0) {
    Result<Reply> reply = context.transport.Fetch(request);
    if (reply.ok() || Clock::now() - began >= timeout(status)) return reply;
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

}  // namespace feedfs
