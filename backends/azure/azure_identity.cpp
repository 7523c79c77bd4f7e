#include "backends/azure/azure_identity.h"

#include <unistd.h>

#include <array>

#include "backends/net/crypto.h"
#include "backends/net/json.h"
#include "base/path.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr const char* kResource = "https://storage.azure.com/";
constexpr const char* kManaged = "the managed identity";

Result<std::string> EntraUrl() {
  const std::string host = FirstOf({AzureVariable("AZURE_AUTHORITY_HOST"), "login.microsoftonline.com"});
  FEEDFS_ASSIGN(const Endpoint authority, ParseEndpoint(IsUrl(host) ? host : "https://" + host));
  return fmt::format("{}/{}/oauth2/v2.0/token", authority.ToString(),
                     EncodeQueryValue(AzureVariable("AZURE_TENANT_ID")));
}

Fields Asserting(const std::string& assertion) {
  return {{"client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
          {"client_assertion", assertion}};
}

Result<Credential> AskEntra(const CredentialContext& context, Fields grant, const std::string& origin) {
  FEEDFS_ASSIGN(const std::string url, EntraUrl());
  grant.insert({{"grant_type", "client_credentials"},
                {"scope", std::string(kResource) + ".default"},
                {"client_id", AzureVariable("AZURE_CLIENT_ID")}});
  return ParseAccessToken(
      context.transport.Fetch(FormRequest(url, grant, "for " + origin + ", Microsoft Entra")), origin);
}

Result<Fields> ProveCertificate(const std::string& path) {
  FEEDFS_ASSIGN(const std::string url, EntraUrl());
  const Result<std::string> pem = ReadSecretFile(path);
  const std::optional<std::string> thumbprint = pem.ok() ? Thumbprint(*pem) : std::nullopt;
  const std::string client = AzureVariable("AZURE_CLIENT_ID");
  const Fields claims = {{"aud", url},
                         {"iss", client},
                         {"sub", client},
                         {"jti", fmt::format("{}-{}", getpid(), Clock::now().time_since_epoch().count())}};
  const std::optional<std::string> assertion =
      thumbprint ? SignJwt({{"x5t", Base64Url(*thumbprint)}}, claims, *pem) : std::nullopt;
  if (assertion) return Asserting(*assertion);
  return InvalidError(
      "{} is no PEM file with a certificate and its key without a password; check "
      "AZURE_CLIENT_CERTIFICATE_PATH, or use 'az login'",
      path);
}

Result<Credential> AskAz(const CredentialContext& context) {
  const Result<std::string> output =
      AskTool(context, {"az", "account", "get-access-token", "--output", "json", "--resource", kResource});
  FEEDFS_TRY(output.status().Wrap("", ", and run 'az login'"));
  const JsonValue grant = JsonValue::Parse(*output);
  if (grant["accessToken"].text().empty()) return DeniedError("az gives no token; run 'az login'");
  // Before version 2.54 it tells only a local time, but renews what has less than this.
  constexpr int64_t kShortestLife = 300;
  return Credential{.token = grant["accessToken"].text(),
                    .expires = static_cast<int64_t>(
                        ParseUnsigned(grant["expires_on"].text()).value_or(time(nullptr) + kShortestLife)),
                    .origin = "the user of 'az login'"};
}

// It answers 410 while it is updated, and 404 while an identity is being set up.
Duration MetadataTimeout(int status) { return status == 410 ? 75s : status == 404 ? 10s : 0s; }

}  // namespace

std::string AzureVariable(const char* name) {
  const std::string value = FirstOf({GetEnv(name)});
  const bool quoted = value.size() >= 2 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0];
  return quoted ? value.substr(1, value.size() - 2) : value;
}

Result<Credential> AskManagedIdentity(const CredentialContext& context) {
  if (const std::string file = AzureVariable("AZURE_FEDERATED_TOKEN_FILE"); !file.empty()) {
    FEEDFS_ASSIGN(const std::string assertion, ReadSecretFile(context.Resolve(file)));
    return AskEntra(context, Asserting(assertion), kManaged);
  }
  struct Service {
    std::string url, header, secret, version, client_field, client;
  };
  const std::string client = AzureVariable("AZURE_CLIENT_ID");
  const std::array<Service, 3> services = {{
      {AzureVariable("IDENTITY_ENDPOINT"), "x-identity-header", AzureVariable("IDENTITY_HEADER"),
       "2019-08-01", "client_id", client},
      {AzureVariable("MSI_ENDPOINT"), "secret", AzureVariable("MSI_SECRET"), "2017-09-01", "clientid",
       FirstOf({client, AzureVariable("DEFAULT_IDENTITY_CLIENT_ID")})},
      {FirstOf({AzureVariable("AZURE_POD_IDENTITY_AUTHORITY_HOST"), "http://169.254.169.254"}), "metadata",
       "true", "2018-02-01", "client_id", client},
  }};
  const Service& service = *std::ranges::find_if(
      services, [](const Service& each) { return !each.url.empty() && !each.secret.empty(); });
  const bool is_machine = &service == &services.back();
  FEEDFS_ASSIGN(const Endpoint endpoint, ParseEndpoint(service.url));
  if (!IsHeaderWord(service.secret))
    return InvalidError("IDENTITY_HEADER or MSI_SECRET holds a space or a line break");
  Fields query = {{"api-version", service.version}, {"resource", kResource}};
  if (!service.client.empty()) query[service.client_field] = service.client;
  Request request = MetadataRequest(
      context,
      fmt::format("{}?{}", is_machine ? endpoint.ToString() + "/metadata/identity/oauth2/token" : service.url,
                  EncodeFields(query)),
      {service.header + ": " + service.secret}, "for --managed-identity, the metadata service");
  request.http.stall_timeout = {};  // It was asked for, and may have to ask Entra.
  return ParseAccessToken(FetchWhenReady(context, std::move(request), MetadataTimeout), kManaged);
}

Result<Credential> AskUsersIdentity(const CredentialContext& context) {
  const std::string secret = AzureVariable("AZURE_CLIENT_SECRET");
  const std::string certificate = AzureVariable("AZURE_CLIENT_CERTIFICATE_PATH");
  const std::string profile =
      context.Resolve(ExpandTilde(FirstOf({GetEnv("AZURE_CONFIG_DIR"), "~/.azure"}))) + "/azureProfile.json";
  const bool has_principal = !(secret + certificate).empty();
  if (!has_principal && access(profile.c_str(), F_OK) != 0) return Credential();
  if (!context.insistent) return Credential{.is_guess = true};
  if (!has_principal) return AskAz(context);
  if (AzureVariable("AZURE_TENANT_ID").empty() || AzureVariable("AZURE_CLIENT_ID").empty())
    return InvalidError("a service principal needs AZURE_TENANT_ID and AZURE_CLIENT_ID too; set them");
  FEEDFS_ASSIGN(Fields proof, secret.empty() ? ProveCertificate(context.Resolve(certificate))
                                             : Result(Fields{{"client_secret", secret}}));
  return AskEntra(context, std::move(proof), "the service principal in AZURE_CLIENT_ID");
}

}  // namespace feedfs
