// Whole files at URLs, such as tables and exported views.
#pragma once

#include <string>
#include <string_view>

#include "backends/source.h"

namespace feedfs {

struct Wanted {
  uint64_t limit = 0;
  const char* label = "";  // For its progress.
  // If it does not begin so, only the beginning is downloaded.
  std::string_view magic;
};

// The one object that `source` is. A folder fails with EISDIR.
Result<std::string> Download(Source& source, Duration retry_for, const Wanted& wanted);
// Likewise; from S3, with no listing.
Result<std::string> DownloadUrl(const std::string& url, const SourceOptions& options, const Wanted& wanted);

// To S3, or by PUT to a web server or a signed URL. Unless `force`, it replaces only what begins with
// `magic`; and where that cannot be read, nothing.
Status Upload(const std::string& url, const SourceOptions& options, const std::string& bytes,
              std::string_view magic, bool force);

}  // namespace feedfs
