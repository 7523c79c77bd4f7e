#include "backends/gcs/google_credentials.h"

#include <unistd.h>

#include "backends/net/crypto.h"
#include "backends/net/json.h"
#include "base/file.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr const char* kTokenUrl = "https://oauth2.googleapis.com/token";
constexpr const char* kLogIn = "run 'gcloud auth application-default login', or use a service account's key";

Result<Fields> ServiceAccountGrant(const JsonValue& file, const std::string& path) {
  const std::string header =
      JsonValue().With({{"alg", "RS256"}, {"typ", "JWT"}, {"kid", file["private_key_id"].text()}});
  std::string claims = JsonValue().With({{"iss", file["client_email"].text()},
                                         {"scope", "https://www.googleapis.com/auth/devstorage.read_only"},
                                         {"aud", kTokenUrl}});
  const time_t now = time(nullptr);
  claims.insert(1, fmt::format(R"("iat":{},"exp":{},)", now, now + 3600));
  const std::string message = Base64Url(header) + "." + Base64Url(claims);
  const std::optional<std::string> signature = SignRs256(file["private_key"].text(), message);
  if (!signature) return InvalidError("the private_key in " + path + " is damaged; download a new key");
  return Fields{{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                {"assertion", message + "." + Base64Url(*signature)}};
}

Result<Request> TokenRequest(const std::string& path) {
  const Result<std::string> text = ReadSecretFile(path);
  if (!text.ok()) {
    return InvalidError("cannot read Google's credentials ({}); check GOOGLE_APPLICATION_CREDENTIALS",
                        text.status().message());
  }
  const JsonValue file = JsonValue::Parse(*text);
  const std::string type = file["type"].text();
  Fields grant = {{"grant_type", "refresh_token"}};
  if (type == "service_account") {
    FEEDFS_ASSIGN(grant, ServiceAccountGrant(file, path));
  } else if (type == "authorized_user") {
    for (const char* name : {"client_id", "client_secret", "refresh_token"}) grant[name] = file[name].text();
  } else if (type.empty()) {
    return InvalidError("{} is not a JSON file of credentials; {}", path, kLogIn);
  } else {
    return InvalidError("{} is of type {}, which feedfs does not read; {}", path, type, kLogIn);
  }
  return FormRequest(FirstOf({file["token_uri"].text(), kTokenUrl}), grant, "for " + path + ", Google");
}

Result<Credential> AskMetadataServer(const CredentialContext& context) {
  const std::string url = fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                                      FirstOf({GetEnv("GCE_METADATA_HOST"), "metadata.google.internal"}));
  const Result<Reply> reply = context.transport.Fetch(
      MetadataRequest(context, url, {"metadata-flavor: Google"}, "the metadata server"));
  // No answer, or no account, is how a machine shows that it has none.
  const bool is_google = reply.ok() && reply->head.Find("metadata-flavor") == "Google";
  if (!is_google && reply.status().code() != Code::kUnavailable)
    return Credential{.is_guess = !context.insistent};
  return ParseAccessToken(reply, "the machine's service account");
}

}  // namespace

Result<CredentialProvider> FindGoogleCredentials(bool store_is_google) {
  const std::string named = FirstOf({GetEnv("GOOGLE_APPLICATION_CREDENTIALS")});
  // The variable is sometimes given the file's text, which must not be repeated as a path.
  if (named.starts_with('{'))
    return InvalidError("GOOGLE_APPLICATION_CREDENTIALS holds JSON; save that in a file, and give its path");
  const std::string usual =
      FirstOf({GetEnv("CLOUDSDK_CONFIG"), "~/.config/gcloud"}) + "/application_default_credentials.json";
  const std::string path = ResolvePath(ExpandTilde(FirstOf({named, usual})));
  if (!named.empty() || access(path.c_str(), F_OK) == 0) {
    FEEDFS_TRY(TokenRequest(path).status());
    return {[path](const CredentialContext& context) -> Result<Credential> {
      FEEDFS_ASSIGN(Request request, TokenRequest(path));
      const Result<Reply> reply = context.transport.Fetch(std::move(request));
      if (reply.status().code() == Code::kDenied)
        return DeniedError(reply.status().message() + "; " + kLogIn);
      return ParseAccessToken(reply, path);
    }};
  }
  const bool disabled = ToLower(Trim(GetEnv("NO_GCE_CHECK"))) == "true";
  if (disabled || (!store_is_google && GetEnv("GCE_METADATA_HOST").empty())) return Always({});
  return {AskMetadataServer};
}

}  // namespace feedfs
