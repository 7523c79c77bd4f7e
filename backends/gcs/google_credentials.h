// Google's application default credentials: a key file, a user's login, or the machine's service account.
#pragma once

#include "backends/net/credentials.h"

namespace feedfs {

// Touches no network. With none of them, access is anonymous. The metadata server is asked only if
// `store_is_google`, or if the environment says where it is.
Result<CredentialProvider> FindGoogleCredentials(bool store_is_google);

}  // namespace feedfs
