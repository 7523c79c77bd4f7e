// Tokens from Microsoft Entra for a storage account.
#pragma once

#include "backends/net/credentials.h"

namespace feedfs {

// Without the quotes that an env file leaves on, if no shell reads it.
std::string AzureVariable(const char* name);

// That of a pod, an Azure ML job, an app or a machine.
Result<Credential> AskManagedIdentity(const CredentialContext& context);
// A service principal's in the environment, or else that of `az login`. Neither may have a role in a
// container that is public, so it is anonymous until that is refused.
Result<Credential> AskUsersIdentity(const CredentialContext& context);

}  // namespace feedfs
