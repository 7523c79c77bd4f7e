// Each of the services that hand out temporary AWS keys. `origin` says, for messages, why it was asked.
#pragma once

#include "backends/net/credentials.h"
#include "backends/net/json.h"
#include "backends/net/xml.h"

namespace feedfs {

struct RoleRequest {
  std::string sts_url;
  std::string region;
  Fields fields;  // RoleArn and what else STS is to be told.
  std::string origin;
};
Result<Credential> AssumeRole(const CredentialContext& context, RoleRequest role, const Credential& caller);
Result<Credential> AssumeRoleWithWebIdentity(const CredentialContext& context, RoleRequest role,
                                             const std::string& token_file);

struct SsoRequest {
  std::string session;  // Its name, or the start URL.
  std::string portal_url;
  std::string oidc_url;
  std::string account;
  std::string role;
  std::string origin;
};
// Uses the token that `aws sso login` left, and renews that too while it can.
Result<Credential> FetchSsoKeys(const CredentialContext& context, const SsoRequest& sso);

Result<Credential> RunCredentialProcess(const CredentialContext& context, const std::string& command,
                                        const std::string& origin);

// These take their addresses from the environment.
bool IsInContainer();
Result<Credential> FetchContainerKeys(const CredentialContext& context);
// From the JSON in which agents and processes give them.
Result<Credential> KeysFromJson(const JsonValue& json, const std::string& origin);
// From the XML in which STS and S3 do.
Result<Credential> KeysFromXml(const pugi::xml_node& keys, const std::string& origin);

}  // namespace feedfs
