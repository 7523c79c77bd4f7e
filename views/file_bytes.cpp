#include "views/file_bytes.h"

#include "base/units.h"

namespace feedfs {

Result<std::string> FileBytes::ReadWhole(const FileSet& files, FileId file, uint64_t limit) {
  if (files.files[file].size > limit)
    return InvalidError("it is larger than the limit of " + FormatSize(limit));
  Result<std::string> whole = std::string();
  FEEDFS_TRY(Read(files, {&file, 1}, limit, [&](size_t, Result<std::string> bytes) {
    whole = std::move(bytes);
    return Status();
  }));
  return whole;
}

}  // namespace feedfs
