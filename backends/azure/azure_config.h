// Where an Azure storage account is and who we are to it, from flags and the environment.
#pragma once

#include "backends/net/credentials.h"
#include "backends/s3/sigv4.h"

namespace feedfs {

// `account` is the one that the source names, or "". Touches no network. Among its credentials, a shared key
// is an id (the account) and a secret; a SAS is a secret alone; an identity gives a token.
Result<StoreConfig> LoadAzureConfig(const std::string& account, const SourceOptions& options);

// The Authorization of a GET or a HEAD. `path` is encoded. Only x-ms-* headers, If-Match and Range may be
// sent.
std::string SignWithSharedKey(const Credential& key, std::string_view method, const std::string& path,
                              const Fields& query, const HeaderMap& headers);

}  // namespace feedfs
