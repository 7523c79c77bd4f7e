// Reads the XML of S3's replies, which is not trusted to be whole or sensible.
#pragma once

#include <string>
#include <string_view>

#include "backends/parallel_list.h"

namespace feedfs {

// Begins the version of an object that was listed with no ETag; its modification time in seconds follows.
// No ETag can begin so.
inline constexpr std::string_view kTimeVersionMark = "\"mtime ";

// A page of ListObjectsV2, with paths relative to `prefix`. Anything amiss is kUnreachable, so it is retried.
Result<Page> ParseListPage(std::string body, std::string_view prefix);

struct S3Error {
  std::string code;
  std::string message;
  std::string region;
};

// Fields that `body` lacks are empty.
S3Error ParseS3Error(std::string body);

// An ETag without its quotes and weakness mark.
std::string_view BareETag(std::string_view etag);

}  // namespace feedfs
