// Each of the services that hand out temporary AWS keys. `origin` says, for messages, why it was asked.
#pragma once

#include "backends/net/credentials.h"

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
                                        const std::string& directory, const std::string& origin);

// These two take their addresses from the environment.
bool IsInContainer();
Result<Credential> FetchContainerKeys(const CredentialContext& context);
bool IsInstanceMetadataDisabled();
Result<Credential> FetchInstanceKeys(const CredentialContext& context);

}  // namespace feedfs
