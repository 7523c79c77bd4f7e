#include "backends/s3/aws_services.h"

#include <fcntl.h>
#include <unistd.h>

#include "backends/net/crypto.h"
#include "backends/net/dates.h"
#include "backends/s3/sigv4.h"
#include "base/file.h"
#include "base/process.h"
#include "base/staged_file.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr int64_t kSsoRenewalLead = int64_t{15} * 60;

Result<Credential> IfComplete(Credential keys) {
  if (!keys.id.empty() && !keys.secret.empty()) return keys;
  return DeniedError(keys.origin + " gave no access key and secret");
}

Result<Credential> CallSts(const CredentialContext& context, RoleRequest role, const std::string& action,
                           const Credential* caller) {
  FEEDFS_ASSIGN(const Endpoint sts, ParseEndpoint(role.sts_url));
  role.fields.insert({{"Action", action},
                      {"Version", "2011-06-15"},
                      {"RoleSessionName", fmt::format("feedfs-{}", time(nullptr))}});
  Request request = FormRequest(sts.ToString() + "/", role.fields, "for " + role.origin + ", STS");
  if (caller != nullptr) {
    HeaderMap headers = {{"host", sts.host}, {"content-type", "application/x-www-form-urlencoded"}};
    SignV4(*caller, {sts.path + "/", "", role.region, time(nullptr), "sts", "POST", request.http.body},
           headers);
    request.http.headers = HeaderLines(headers);
  }
  FEEDFS_ASSIGN(Reply reply, context.transport.Fetch(std::move(request)));
  pugi::xml_document document;
  LoadXml(reply.body, document);
  return KeysFromXml(document.document_element().child((action + "Result").c_str()).child("Credentials"),
                     role.origin);
}

// Amazon's tools share the file, and the refresh token in it may be good for one use only.
void ReplaceQuietly(const std::string& path, const std::string& text) {
  Result<StagedFile> staged = StagedFile::Beside(path);
  if (staged.ok() && WriteAt(staged->file(), 0, text).ok()) (void)staged->Publish({});
}

Result<std::string> RenewSsoToken(const CredentialContext& context, const SsoRequest& sso,
                                  const JsonValue& stored, const std::string& path) {
  FEEDFS_ASSIGN(const Endpoint oidc, ParseEndpoint(sso.oidc_url));
  Request request = FormRequest(oidc.ToString() + "/token", {}, "SSO");
  request.http.headers = {"content-type: application/json"};
  request.http.body = JsonValue().With({{"grantType", "refresh_token"},
                                        {"clientId", stored["clientId"].text()},
                                        {"clientSecret", stored["clientSecret"].text()},
                                        {"refreshToken", stored["refreshToken"].text()}});
  FEEDFS_ASSIGN(const Reply reply, context.transport.Fetch(std::move(request)));
  const JsonValue grant = JsonValue::Parse(reply.body);
  const std::string token = grant["accessToken"].text();
  const auto life = static_cast<int32_t>(ParseUnsigned(grant["expiresIn"].text()).value_or(0));
  if (token.empty()) return DeniedError("SSO gave no token");
  ReplaceQuietly(
      path, stored.With(
                {{"accessToken", token},
                 {"expiresAt", FormatUtc(time(nullptr) + life, "%Y-%m-%dT%H:%M:%SZ")},
                 {"refreshToken", FirstOf({grant["refreshToken"].text(), stored["refreshToken"].text()})}}));
  return token;
}

Result<std::string> SsoToken(const CredentialContext& context, const SsoRequest& sso) {
  const std::string path = fmt::format("{}/.aws/sso/cache/{}.json", HomeDirectory(), Hex(Sha1(sso.session)));
  const Result<std::string> text = ReadSecretFile(path);
  const JsonValue stored = JsonValue::Parse(text.ok() ? *text : "");
  const int64_t left = ParseIsoTime(stored["expiresAt"].text()) - time(nullptr);
  if (left < kSsoRenewalLead && !stored["refreshToken"].text().empty()) {
    Result<std::string> renewed = RenewSsoToken(context, sso, stored, path);
    if (renewed.ok() || left <= 0) return renewed;
  }
  if (left > 0) return stored["accessToken"].text();
  return DeniedError("the SSO session has ended or was never begun");
}

Result<Credential> AskSsoPortal(const CredentialContext& context, const SsoRequest& sso) {
  FEEDFS_ASSIGN(const std::string token, SsoToken(context, sso));
  if (!IsHeaderWord(token)) return DeniedError("the SSO token is not plain text");
  FEEDFS_ASSIGN(const Endpoint portal, ParseEndpoint(sso.portal_url));
  Request request = FormRequest("", {}, "SSO");
  request.http = {portal.ToString() + "/federation/credentials?" +
                      EncodeFields({{"account_id", sso.account}, {"role_name", sso.role}}),
                  {"x-amz-sso_bearer_token: " + token}};
  FEEDFS_ASSIGN(const Reply reply, context.transport.Fetch(std::move(request)));
  const JsonValue keys = JsonValue::Parse(reply.body)["roleCredentials"];
  return IfComplete({keys["accessKeyId"].text(), keys["secretAccessKey"].text(), keys["sessionToken"].text(),
                     static_cast<int64_t>(ParseUnsigned(keys["expiration"].text()).value_or(0) / 1000),
                     sso.origin});
}

// Plain HTTP would show the token to the network.
bool MayServeContainers(const Url& url) {
  const std::string host = url.host.starts_with('[') ? url.host.substr(0, url.host.find(']') + 1)
                                                     : std::string(SplitAt(url.host, ':').first);
  return url.scheme == "https" || url.IsLoopback() || host == "169.254.170.2" || host == "169.254.170.23" ||
         host == "[fd00:ec2::23]";
}

}  // namespace

Result<Credential> KeysFromJson(const JsonValue& json, const std::string& origin) {
  return IfComplete({json["AccessKeyId"].text(), json["SecretAccessKey"].text(),
                     FirstOf({json["SessionToken"].text(), json["Token"].text()}),
                     ParseIsoTime(json["Expiration"].text()), origin});
}

Result<Credential> KeysFromXml(const pugi::xml_node& keys, const std::string& origin) {
  const auto field = [&](const char* name) { return std::string(Trim(keys.child_value(name))); };
  return IfComplete({field("AccessKeyId"), field("SecretAccessKey"), field("SessionToken"),
                     ParseIsoTime(field("Expiration")), origin});
}

Result<Credential> AssumeRole(const CredentialContext& context, RoleRequest role, const Credential& caller) {
  return CallSts(context, std::move(role), "AssumeRole", &caller);
}

Result<Credential> AssumeRoleWithWebIdentity(const CredentialContext& context, RoleRequest role,
                                             const std::string& token_file) {
  FEEDFS_ASSIGN(role.fields["WebIdentityToken"], ReadSecretFile(token_file));
  return CallSts(context, std::move(role), "AssumeRoleWithWebIdentity", nullptr);
}

Result<Credential> FetchSsoKeys(const CredentialContext& context, const SsoRequest& sso) {
  Result<Credential> keys = AskSsoPortal(context, sso);
  if (keys.ok() || keys.status().transient()) return keys;
  return DeniedError("{}; run 'aws sso login' for {}", keys.status().message(), sso.origin);
}

Result<Credential> RunCredentialProcess(const CredentialContext& context, const std::string& command,
                                        const std::string& origin) {
  const std::string what = "the credential_process of " + origin;
  std::optional<std::vector<std::string>> words = SplitCommand(command);
  if (!words || words->empty()) return InvalidError(what + " has an open quote; close it");
  words->front() = ExpandTilde(words->front());
  const Result<std::string> output = RunForOutput(*words, context.folder, 2min, context.stop);
  if (!output.ok()) return DeniedError("{} failed ({}); try it in a shell", what, output.status().message());
  const JsonValue json = JsonValue::Parse(*output);
  if (json["Version"].text() == "1") return KeysFromJson(json, what);
  return DeniedError(what + " did not print JSON with \"Version\": 1; try it in a shell");
}

bool IsInContainer() {
  return !(GetEnv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") + GetEnv("AWS_CONTAINER_CREDENTIALS_FULL_URI"))
              .empty();
}

Result<Credential> FetchContainerKeys(const CredentialContext& context) {
  const std::string relative = GetEnv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  const std::optional<Url> url = Url::Parse(relative.empty() ? GetEnv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                                                             : "http://169.254.170.2" + relative);
  if (!url || !MayServeContainers(*url)) {
    return InvalidError(
        "AWS_CONTAINER_CREDENTIALS_FULL_URI must be HTTPS, or on loopback or the container's agent");
  }
  std::string token = FirstOf({GetEnv("AWS_CONTAINER_AUTHORIZATION_TOKEN")});
  if (const std::string file = GetEnv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); !file.empty()) {
    FEEDFS_ASSIGN(token, ReadSecretFile(file));
  }
  if (HasAnyOf(token, "\r\n")) return InvalidError("the container's authorization token holds a line break");
  Request request = MetadataRequest(context, url->ToString(), {}, "the container's credential agent");
  request.http.stall_timeout = {};  // It is known to be there, and may have to ask STS.
  if (!token.empty()) request.http.headers.push_back("authorization: " + token);
  FEEDFS_ASSIGN(const Reply reply, context.transport.Fetch(std::move(request)));
  return KeysFromJson(JsonValue::Parse(reply.body), "the container's role");
}

}  // namespace feedfs
