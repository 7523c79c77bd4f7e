// The certificate authorities, parsed once for all connections. That takes 30 ms for a system's bundle, and
// libcurl does it for each connection in some versions and settings. Private to the HTTP client.
#pragma once

#include <curl/curl.h>

#include "backends/net/http_client.h"

namespace feedfs {

// Makes `easy` trust what `options` name, and nothing else. They must outlive it.
void UseTrustStore(CURL* easy, const HttpOptions& options);

}  // namespace feedfs
