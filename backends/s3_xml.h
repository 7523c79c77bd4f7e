// Reads the XML of S3's replies, which is not trusted to be whole or sensible.
#pragma once

#include <string>
#include <string_view>

#include "backends/parallel_list.h"

namespace feedfs {

// Begins the version of an object that was listed with no ETag; its modification time in seconds follows.
// An ETag has no spaces.
inline constexpr std::string_view kTimeVersionMark = "mtime ";

// A page of ListObjectsV2, with paths relative to `prefix`. Anything amiss is kUnreachable, so it is retried.
Result<Page> ParseListPage(std::string body, std::string_view prefix);

// Both are empty if the version is not there.
struct VersionSearch {
  std::string id;
  std::string next_marker;
};
// Looks for a version of `key` in a page of ListObjectVersions.
VersionSearch SearchVersions(std::string body, std::string_view key, std::string_view etag);

}  // namespace feedfs
