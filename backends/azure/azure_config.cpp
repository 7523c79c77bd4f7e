#include "backends/azure/azure_config.h"

#include <algorithm>
#include <array>

#include "backends/azure/azure_identity.h"
#include "backends/net/crypto.h"
#include "base/path.h"
#include "base/text.h"

namespace feedfs {
namespace {

// Azurite's, which Microsoft publishes.
constexpr const char* kDevelopmentStorage =
    "AccountName=devstoreaccount1;BlobEndpoint=http://127.0.0.1:10000/devstoreaccount1;"
    "AccountKey=Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

// By lower-case name.
Fields ParseConnectionString(std::string_view text) {
  Fields fields;
  for (const std::string_view field : Split(text, ';')) {
    const auto [name, value] = SplitAt(field, '=');
    fields[ToLower(Trim(name))] = Trim(value);
  }
  return ToLower(fields["usedevelopmentstorage"]) == "true" ? ParseConnectionString(kDevelopmentStorage)
                                                            : fields;
}

std::string AccountAt(const Endpoint& endpoint) {
  return std::string(endpoint.path.empty() ? SplitAt(endpoint.host, '.').first : NameOf(endpoint.path));
}

// What the environment says.
struct Account {
  std::string UrlOf(const std::string& account) const {
    if (!url.empty() && (account == name || name.empty())) return url;
    return account.empty() ? "" : fmt::format("{}://{}.blob.{}", scheme, account, suffix);
  }

  std::string name, key, sas, url, origin;
  std::string scheme = "https";
  std::string suffix = "core.windows.net";
};

Result<Account> ReadEnvironment() {
  const std::string text = AzureVariable("AZURE_STORAGE_CONNECTION_STRING");
  if (text.empty()) {
    const std::string key =
        FirstOf({AzureVariable("AZURE_STORAGE_KEY"), AzureVariable("AZURE_STORAGE_ACCOUNT_KEY"),
                 AzureVariable("AZURE_STORAGE_ACCESS_KEY")});
    return Account{
        FirstOf({AzureVariable("AZURE_STORAGE_ACCOUNT"), AzureVariable("AZURE_STORAGE_ACCOUNT_NAME")}), key,
        AzureVariable("AZURE_STORAGE_SAS_TOKEN"), "",
        key.empty() ? "AZURE_STORAGE_SAS_TOKEN" : "AZURE_STORAGE_KEY"};
  }
  Fields fields = ParseConnectionString(text);
  Account account{fields["accountname"], fields["accountkey"], fields["sharedaccesssignature"],
                  fields["blobendpoint"], "AZURE_STORAGE_CONNECTION_STRING"};
  account.scheme = FirstOf({fields["defaultendpointsprotocol"], account.scheme});
  account.suffix = FirstOf({fields["endpointsuffix"], account.suffix});
  if (account.name.empty() && !account.url.empty()) {
    FEEDFS_ASSIGN(const Endpoint endpoint, ParseEndpoint(account.url));
    account.name = AccountAt(endpoint);
  }
  if (!account.name.empty()) return account;
  return InvalidError(
      "AZURE_STORAGE_CONNECTION_STRING has neither AccountName nor BlobEndpoint; copy it again, in quotes, "
      "since a shell cuts it at each semicolon");
}

Result<CredentialProvider> SecretOf(const Account& account, const std::string& name) {
  if (!account.key.empty()) {
    const std::optional<std::string> key = FromBase64(account.key);
    if (key) return Always({.id = name, .secret = *key, .origin = account.origin});
    return InvalidError("the key in " + account.origin + " is not Base64; copy it again");
  }
  // The portal offers a SAS bare, after a question mark, and in a URL.
  const std::string sas = account.sas.substr(account.sas.find('?') + 1);
  if (IsHeaderWord(sas) && DecodeFields(sas).contains("sig"))
    return Always({.secret = sas, .origin = account.origin});
  return InvalidError("the SAS in " + account.origin +
                      " has no signature; copy it again, in quotes, since a shell cuts it at each &");
}

// That token opens all of the user's accounts, and is sent without being asked for.
bool MayReceiveUsersToken(const Endpoint& endpoint) {
  constexpr std::array kDomains = {"core.windows.net", "core.usgovcloudapi.net", "core.chinacloudapi.cn",
                                   "storage.azure.net", "fabric.microsoft.com"};
  const Url url{.host = endpoint.host};
  return url.IsLoopback() ||
         (endpoint.scheme == "https" &&
          std::ranges::any_of(kDomains, [&](const char* domain) { return url.IsInDomain(domain); }));
}

}  // namespace

Result<StoreConfig> LoadAzureConfig(const std::string& account, const SourceOptions& options) {
  FEEDFS_ASSIGN(const Account known, ReadEnvironment());
  const std::string usual = known.UrlOf(FirstOf({account, known.name}));
  if (usual.empty() && options.endpoint_url.empty()) {
    return InvalidError(
        "no Azure storage account is named; write az://CONTAINER@ACCOUNT/PREFIX, or set "
        "AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING");
  }
  StoreConfig config;
  FEEDFS_ASSIGN(config.endpoint, ParseEndpoint(FirstOf({options.endpoint_url, usual})));
  FEEDFS_ASSIGN(config.http, HttpOptionsOf(options));
  // Anyone can own an account at Azure, so a view does not get to name the one that is trusted.
  const std::string trusted = known.UrlOf(known.name);
  SourceOptions own = options;
  own.requester_pays = false;
  config.settings = SettingsAt(config.endpoint, trusted, own);
  config.withholds_token = !MayReceiveTokens(config.endpoint, trusted, options);
  if (options.offline || options.no_sign_request || config.withholds_token) return config;
  // One account's secrets are of no use to another.
  const bool at_azure = Has(config.endpoint.host, ".blob.core.");
  const std::string name = FirstOf({account, at_azure ? "" : known.name, AccountAt(config.endpoint)});
  if (options.managed_identity) {
    config.credentials = AskManagedIdentity;
  } else if ((known.name.empty() || known.name == name) && !(known.key + known.sas).empty()) {
    FEEDFS_ASSIGN(config.credentials, SecretOf(known, name));
  } else if (MayReceiveUsersToken(config.endpoint)) {
    config.credentials = AskUsersIdentity;
  }
  return config;
}

std::string SignWithSharedKey(const Credential& key, std::string_view method, const std::string& path,
                              const Fields& query, const HeaderMap& headers) {
  const auto header = [&](const char* name) { return headers.contains(name) ? headers.at(name) : ""; };
  std::string text =
      fmt::format("{}\n\n\n\n\n\n\n\n{}\n\n\n{}\n", method, header("if-match"), header("range"));
  for (const auto& [name, value] : headers) {
    if (name.starts_with("x-ms-")) text += fmt::format("{}:{}\n", name, value);
  }
  text += "/" + key.id + path;
  for (const auto& [name, value] : query) text += fmt::format("\n{}:{}", name, value);
  return fmt::format("SharedKey {}:{}", key.id, Base64(HmacSha256(key.secret, text)));
}

}  // namespace feedfs
