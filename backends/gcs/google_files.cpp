#include "backends/gcs/google_files.h"

#include <fmt/ranges.h>

#include "backends/net/dates.h"
#include "backends/net/json.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr const char* kTokenUrl = "https://oauth2.googleapis.com/token";
constexpr const char* kLogIn = "run 'gcloud auth application-default login', or use a service account's key";
constexpr const char* kToRead = "https://www.googleapis.com/auth/devstorage.read_only";
constexpr const char* kToImpersonate = "https://www.googleapis.com/auth/cloud-platform";

Result<JsonValue> ReadGoogleFile(const std::string& path) {
  const Result<std::string> text = ReadSecretFile(path);
  if (!text.ok()) {
    return InvalidError("cannot read Google's credentials ({}); check GOOGLE_APPLICATION_CREDENTIALS",
                        text.status().message());
  }
  JsonValue file = JsonValue::Parse(*text);
  if (file["type"].text().empty())
    return InvalidError("{} is not a JSON file of credentials; {}", path, kLogIn);
  return file;
}

Result<Fields> ServiceAccountGrant(const JsonValue& file, const std::string& path, const char* scope) {
  const std::optional<std::string> assertion =
      SignJwt({{"kid", file["private_key_id"].text()}},
              {{"iss", file["client_email"].text()}, {"scope", scope}, {"aud", kTokenUrl}},
              file["private_key"].text());
  if (!assertion) return InvalidError("the private_key in " + path + " is damaged; download a new key");
  return Fields{{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"}, {"assertion", *assertion}};
}

// Pods and CI jobs, which get their tokens from a file or a URL, seldom have gcloud.
bool NeedsGcloud(const JsonValue& file) {
  const std::string type = file["type"].text();
  const JsonValue source = file["credential_source"];
  if (type == "impersonated_service_account") return NeedsGcloud(file["source_credentials"]);
  if (type != "external_account") return type != "service_account" && type != "authorized_user";
  return (source["file"].text() + source["url"].text()).empty() ||
         !(source["environment_id"].text() + file["client_id"].text()).empty();
}

class TokenFetcher {
 public:
  TokenFetcher(const CredentialContext& context, const std::string& path) : context_(context), path_(path) {}

  Result<Credential> Fetch(const JsonValue& file, const char* scope) const {
    const bool impersonates = !file["service_account_impersonation_url"].text().empty();
    FEEDFS_ASSIGN(Credential own, FetchOwn(file, impersonates ? kToImpersonate : scope));
    return impersonates ? Impersonate(file, own, scope) : Result(std::move(own));
  }

 private:
  std::string service() const { return "for " + path_ + ", Google"; }

  Result<Credential> FetchOwn(const JsonValue& file, const char* scope) const {
    const std::string type = file["type"].text();
    if (type == "impersonated_service_account") {
      if (file["service_account_impersonation_url"].text().empty())
        return InvalidError("{} names no account to impersonate", path_);
      return Fetch(file["source_credentials"], scope);
    }
    Fields grant = {{"grant_type", "refresh_token"}};
    if (type == "service_account") {
      FEEDFS_ASSIGN(grant, ServiceAccountGrant(file, path_, scope));
    } else if (type == "external_account") {
      FEEDFS_ASSIGN(grant, ExchangeGrant(file, scope));
    } else {
      for (const char* name : {"client_id", "client_secret", "refresh_token"})
        grant[name] = file[name].text();
    }
    const std::string url = type == "external_account"
                                ? FirstOf({file["token_url"].text(), "https://sts.googleapis.com/v1/token"})
                                : FirstOf({file["token_uri"].text(), kTokenUrl});
    const Result<Reply> reply = context_.transport.Fetch(FormRequest(url, grant, service()));
    if (reply.status().code() == Code::kDenied && type != "external_account")
      return reply.status().Wrap("", std::string("; ") + kLogIn);
    return ParseAccessToken(reply, path_);
  }

  Result<std::string> SubjectToken(const JsonValue& source) const {
    if (const std::string file = source["file"].text(); !file.empty())
      return ReadSecretFile(context_.Resolve(file));
    Request request = FormRequest("", {}, "for " + path_ + ", the credential_source");
    request.http = {.url = source["url"].text(), .direct = source["url"].text().starts_with("http://")};
    for (const auto& [name, value] : source["headers"].fields()) {
      if (HasAnyOf(name + value, "\r\n")) return InvalidError("a header in {} holds a line break", path_);
      request.http.headers.push_back(fmt::format("{}: {}", name, value));
    }
    FEEDFS_ASSIGN(const Reply reply, context_.transport.Fetch(std::move(request)));
    return std::string(Trim(reply.body));
  }

  Result<Fields> ExchangeGrant(const JsonValue& file, const char* scope) const {
    const JsonValue source = file["credential_source"];
    FEEDFS_ASSIGN(std::string token, SubjectToken(source));
    if (source["format"]["type"].text() == "json")
      token = JsonValue::Parse(token)[source["format"]["subject_token_field_name"].text()].text();
    if (token.empty())
      return DeniedError("the credential_source in {} gives no token; check it and its format", path_);
    Fields grant = {{"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
                    {"audience", file["audience"].text()},
                    {"scope", scope},
                    {"requested_token_type", "urn:ietf:params:oauth:token-type:access_token"},
                    {"subject_token", token},
                    {"subject_token_type", file["subject_token_type"].text()}};
    if (const std::string project = file["workforce_pool_user_project"].text(); !project.empty())
      grant["options"] = JsonValue().With({{"userProject", project}});
    return grant;
  }

  Result<Credential> Impersonate(const JsonValue& file, const Credential& caller, const char* scope) const {
    if (!IsHeaderWord(caller.token)) return DeniedError("a token for {} is not plain text", path_);
    std::vector<std::string> delegates;
    for (const JsonValue& delegate : file["delegates"].items()) {
      if (!IsHeaderWord(delegate.text()) || HasAnyOf(delegate.text(), "\"\\"))
        return InvalidError("a delegate in {} is no account's name", path_);
      delegates.push_back('"' + delegate.text() + '"');
    }
    Request request = FormRequest(file["service_account_impersonation_url"].text(), {}, service());
    request.http.headers = {"content-type: application/json", "authorization: Bearer " + caller.token};
    request.http.body = fmt::format(R"({{"delegates":[{}],"scope":["{}"],"lifetime":"3600s"}})",
                                    fmt::join(delegates, ","), scope);
    FEEDFS_ASSIGN(const Reply reply, context_.transport.Fetch(std::move(request)));
    const JsonValue grant = JsonValue::Parse(reply.body);
    if (grant["accessToken"].text().empty())
      return UnavailableError("the reply for " + path_ + " has no token");
    return Credential{.token = grant["accessToken"].text(),
                      .expires = ParseIsoTime(grant["expireTime"].text()),
                      .origin = path_};
  }

  const CredentialContext& context_;
  const std::string& path_;
};

Result<Credential> AskGcloud(const CredentialContext& context, const std::string& path) {
  // It does not say how long the token lasts, which is ten minutes at the least.
  constexpr int64_t kLife = 600;
  const Result<std::string> token =
      AskTool(context, {"env", "GOOGLE_APPLICATION_CREDENTIALS=" + path, "gcloud", "auth",
                        "application-default", "print-access-token"});
  FEEDFS_TRY(token.status().Wrap(path + " is of a kind that takes gcloud, and "));
  if (token->empty()) return DeniedError("gcloud gives no token for {}; {}", path, kLogIn);
  return Credential{.token = *token, .expires = time(nullptr) + kLife, .origin = path};
}

}  // namespace

Status CheckGoogleFile(const std::string& path) {
  FEEDFS_ASSIGN(const JsonValue file, ReadGoogleFile(path));
  return file["type"].text() == "service_account" ? ServiceAccountGrant(file, path, kToRead).status()
                                                  : Status();
}

Result<Credential> TokenFromGoogleFile(const CredentialContext& context, const std::string& path) {
  FEEDFS_ASSIGN(const JsonValue file, ReadGoogleFile(path));
  FEEDFS_ASSIGN(Credential token, NeedsGcloud(file) ? AskGcloud(context, path)
                                                    : TokenFetcher(context, path).Fetch(file, kToRead));
  token.project =
      FirstOf({file["quota_project_id"].text(), GetEnv("GOOGLE_CLOUD_PROJECT"), file["project_id"].text()});
  return token;
}

}  // namespace feedfs
