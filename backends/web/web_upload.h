// Writes a file that the user has named to a web server, such as by WebDAV or to a store's signed URL.
#pragma once

#include <string>

#include "backends/net/url.h"
#include "backends/source.h"

namespace feedfs {

// One attempt, which blocks. False if it was to be new, and exists.
Result<bool> PutToWeb(const Url& url, const SourceOptions& options, std::string bytes, bool only_if_new,
                      Duration timeout);

}  // namespace feedfs
