// How a recipe gets at the few files whose bytes it needs, such as annotations.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "views/file_set.h"

namespace feedfs {

class FileBytes {
 public:
  // Gets a file's place in the list, and its first bytes. Calls do not overlap, but come in no order.
  using Take = std::function<Status(size_t index, Result<std::string> bytes)>;

  virtual ~FileBytes() = default;
  // Reads up to `most` bytes of each of `wanted`, until `take` fails.
  virtual Status Read(const FileSet& files, std::span<const FileId> wanted, uint64_t most,
                      const Take& take) = 0;

  // All of one file, which may have up to `limit` bytes.
  Result<std::string> ReadWhole(const FileSet& files, FileId file, uint64_t limit);
};

}  // namespace feedfs
