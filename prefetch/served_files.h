// Which of a catalog's files have been read through the mount. The page cache can hold no others.
#pragma once

#include <atomic>
#include <vector>

#include "catalog/catalog.h"

namespace feedfs {

// Thread-safe.
class ServedFiles {
 public:
  explicit ServedFiles(const Catalog& catalog) : words_(catalog.root().end / 64 + 1) {}

  void Add(EntryId file) { words_[file / 64].fetch_or(uint64_t{1} << file % 64, std::memory_order_relaxed); }
  bool Contains(EntryId file) const {
    return (words_[file / 64].load(std::memory_order_relaxed) >> file % 64 & 1) != 0;
  }

 private:
  std::vector<std::atomic<uint64_t>> words_;
};

}  // namespace feedfs
