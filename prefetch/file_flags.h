// One bit for each of a catalog's files.
#pragma once

#include <atomic>
#include <vector>

#include "catalog/catalog.h"

namespace feedfs {

// Thread-safe.
class FileFlags {
 public:
  explicit FileFlags(const Catalog& catalog) : words_(catalog.root().end / 64 + 1) {}

  void Add(EntryId file) { words_[file / 64].fetch_or(BitOf(file), std::memory_order_relaxed); }
  void Remove(EntryId file) { words_[file / 64].fetch_and(~BitOf(file), std::memory_order_relaxed); }
  void Clear() {
    for (std::atomic<uint64_t>& word : words_) word.store(0, std::memory_order_relaxed);
  }
  bool Contains(EntryId file) const {
    return (words_[file / 64].load(std::memory_order_relaxed) & BitOf(file)) != 0;
  }

 private:
  static uint64_t BitOf(EntryId file) { return uint64_t{1} << file % 64; }

  std::vector<std::atomic<uint64_t>> words_;
};

}  // namespace feedfs
