#include "backends/web/web_client.h"

#include <algorithm>

#include "backends/hub/hub_client.h"
#include "backends/net/crypto.h"
#include "backends/net/range_reader.h"
#include "backends/net/xml.h"
#include "backends/pasted_url.h"
#include "base/text.h"

namespace feedfs {
namespace {

// Errors name no value, since that may be a secret.
Status AddHeader(std::string_view line, WebConfig& config) {
  const std::string name = ToLower(line.substr(0, line.find_first_of(":;")));
  const bool has_control = std::ranges::any_of(line, [](unsigned char c) { return c < ' ' && c != '\t'; });
  if (name.empty() || name.size() == line.size() || !IsHeaderWord(name) || has_control)
    return InvalidError("a --header is not one line of the form 'Name: value'; put quotes around it");
  if (name == "range" || name == "accept-encoding" || name.starts_with("if-"))
    return InvalidError("the header '{}' would change which bytes are sent; leave it out", name);
  const bool is_public = name == "user-agent" || name == "accept" || name == "accept-language";
  (is_public ? config.public_headers : config.private_headers).emplace_back(line);
  return {};
}

Status Explain(const HttpHead& head, const std::string& body, const Url& url) {
  const XmlError error = ParseXmlError(body);
  const std::string& code = error.code;
  const std::string said = FirstOf({error.message, std::string(head.Find("x-error-message").value_or(""))});
  FEEDFS_TRY(PassingFault(head, code, said));
  const auto refusal = RefusalsFor(CauseOf(head, code, said));
  const std::string bucket = url.query.empty() ? BucketUri(url) : "";
  const std::string other = bucket.empty() ? "" : ", or for a folder or with credentials write " + bucket;
  if (head.status == 416) return Changed(CauseOf(head, code));
  if (head.status == 404 || head.status == 410)
    return refusal(Code::kNotFound, "there is nothing there; check the URL" + other);
  if (head.status == 407)
    return refusal(Code::kDenied, "the proxy wants a login; write --proxy http://USER:PASSWORD@HOST:PORT");
  if (code == "InvalidObjectState")
    return refusal(Code::kIo, "the object is in an archive tier; restore it first");
  if (head.status != 401 && head.status != 403 && code != "ExpiredToken")
    return refusal(Code::kIo, "the server refuses the request; check the URL");
  if (IsHubFile(url))
    return refusal(
        Code::kDenied,
        "access is denied; run 'hf auth login' or set HF_TOKEN, and accept the repository's terms");
  if (!url.query.empty())
    return refusal(Code::kDenied,
                   "access is denied; if the URL is signed, it may have expired, so make another");
  return refusal(Code::kDenied,
                 fmt::format("access is denied{}; give a token or a login with --header (and, for another "
                             "host than the source's, --header-host){}",
                             url.path.ends_with('/') ? ", or the server shows no index pages" : "", other));
}

}  // namespace

Result<WebConfig> WebConfig::Load(const SourceOptions& options) {
  WebConfig config;
  FEEDFS_ASSIGN(config.http, HttpOptionsOf(options));
  for (const std::string& header : options.headers) FEEDFS_TRY(AddHeader(Trim(header), config));
  // A token that cannot be read is no reason to fail a source that may have no use for it.
  Result<std::shared_ptr<HubToken>> token = HubToken::Find(!options.offline && !options.no_sign_request);
  config.hub_token = token.ok() ? *std::move(token) : std::make_shared<HubToken>();
  return config;
}

Status WebConfig::ClaimHeaders(const Url& url, const SourceOptions& options) const {
  return private_headers.empty() ? Status() : options.context->header_hosts.Claim(url, options.is_auxiliary);
}

WebClient::WebClient(WebConfig config, const SourceOptions& options)
    : config_(std::move(config)),
      connections_(options.host_connections),
      is_auxiliary_(options.is_auxiliary),
      context_(options.context),
      transport_(config_.http, options.retry_for, &context_->gates) {}

Request WebClient::RequestFor(const Url& url, HttpRequest http) const {
  http.url = url.ToString();
  http.headers.insert(http.headers.end(), config_.public_headers.begin(), config_.public_headers.end());
  Request request{
      .http = std::move(http),
      .redirects = Request::Redirects::kFollow,
      .connections = connections_,
      .explain = [url](const HttpHead& head, const std::string& body) { return Explain(head, body, url); }};
  if (has_headers() && context_->header_hosts.Includes(url))
    request.private_headers = config_.private_headers;
  const bool authorized = std::ranges::any_of(request.private_headers, [](const std::string& line) {
    return ToLower(line).starts_with("authorization:");
  });
  if (!url.login.empty() && !authorized)
    request.private_headers.push_back("authorization: Basic " + Base64(url.login));
  if (!url.login.empty() || authorized || !TakesHubToken(url)) return request;
  const std::string token = config_.hub_token->Get();
  if (!token.empty()) request.private_headers.push_back("authorization: Bearer " + token);
  request.explain = [this, url, token](const HttpHead& head, const std::string& body) {
    const Status refusal = Explain(head, body, url);
    const bool may_pass = head.status == 401 && head.url.starts_with(url.origin() + "/") &&
                          config_.hub_token->NoteRefusal(token, HubsCause(head, body));
    return may_pass ? UnavailableError(refusal.message()) : refusal;
  };
  return request;
}

}  // namespace feedfs
