// Tokens from a file of Google's credentials: a key, a user's login, or an account that is federated or
// impersonated.
#pragma once

#include "backends/net/credentials.h"

namespace feedfs {

// For mistakes that show without the network.
Status CheckGoogleFile(const std::string& path);
Result<Credential> TokenFromGoogleFile(const CredentialContext& context, const std::string& path);

}  // namespace feedfs
