#include "backends/source.h"

#include <fmt/core.h>

#include "backends/local_source.h"
#include "backends/s3_source.h"
#include "base/text.h"

namespace feedfs {

Result<std::unique_ptr<Source>> OpenSource(const std::string& spelling, const SourceOptions& options) {
  if (spelling.empty())
    return Status(Code::kInvalid, "the source is empty; give s3://bucket/prefix or a path");
  const size_t mark = spelling.find("://");
  if (mark == std::string::npos || spelling.find('/') < mark) return NewLocalSource(spelling);
  const std::string scheme = ToLower(spelling.substr(0, mark));
  const std::string rest = spelling.substr(mark + 3);
  if (scheme == "s3" || scheme == "s3a") return NewS3Source(rest, options);
  if (scheme == "file" && rest.starts_with('/')) return NewLocalSource(rest);
  // The rest of the URL is not repeated, since it may hold a password or a signature.
  return Status(Code::kInvalid, fmt::format("{}:// sources are not supported; give s3://bucket/prefix (with "
                                            "--endpoint-url for a store other than AWS) or a local path",
                                            scheme));
}

}  // namespace feedfs
