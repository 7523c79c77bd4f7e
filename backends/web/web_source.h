// Files on web servers.
#pragma once

#include "backends/source.h"

namespace feedfs {

// In the name of a URL, this and a hash stand for its query, which may be a secret.
inline constexpr std::string_view kQueryMark = "#query-";

// `uri` is the URL of a file or an index page, or a brace pattern.
Result<std::unique_ptr<Source>> NewWebSource(const std::string& uri, const SourceOptions& options);
// The URLs are in the file `path`, which is read again when one of them is refused.
Result<std::unique_ptr<Source>> NewUrlListSource(const std::string& path, const SourceOptions& options);

}  // namespace feedfs
