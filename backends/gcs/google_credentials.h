// Google's application default credentials: a file (google_files.h), or the machine's service account.
#pragma once

#include "backends/net/credentials.h"

namespace feedfs {

// Touches no network. With none of them, access is anonymous. The metadata server is asked only if
// `store_is_google`, or if the environment says where it is.
Result<CredentialProvider> FindGoogleCredentials(bool store_is_google, bool wants_project);

}  // namespace feedfs
