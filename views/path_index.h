// Finds the files of a set by their paths.
#pragma once

#include <optional>

#include "base/hash.h"
#include "views/file_set.h"
#include "views/hash_chains.h"

namespace feedfs {

class PathIndex {
 public:
  // `files` must outlive it.
  explicit PathIndex(const FileSet& files) : files_(files), chains_(HashEach(files)) {}

  // Sources that merge may each have one. Then it is that of the source of `near`.
  std::optional<FileId> Find(std::string_view path, FileId near) const {
    std::optional<FileId> found;
    for (FileId file = chains_.First(HashTo64(path) | 1); file != HashChains::kEnd;
         file = chains_.Next(file)) {
      if (files_.paths[file] == path && (!found || files_.files[file].input == files_.files[near].input))
        found = file;
    }
    return found;
  }

 private:
  static std::vector<uint64_t> HashEach(const FileSet& files) {
    std::vector<uint64_t> hashes(files.size());
    for (FileId file = 0; file < files.size(); ++file) hashes[file] = HashTo64(files.paths[file]) | 1;
    return hashes;
  }

  const FileSet& files_;
  HashChains chains_;
};

}  // namespace feedfs
