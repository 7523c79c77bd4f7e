// The folder of stored listings: the latest catalog of each source, published whole or not at all.
// Any number of processes may share it, and one that has a catalog open keeps it when it is replaced.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backends/source.h"
#include "catalog/catalog.h"

namespace feedfs {

struct ListingOptions {
  Duration max_age{};    // A stored listing that is younger is used.
  bool offline = false;  // A stored listing is used at any age, and having none is an error.
  bool keep_junk = false;
  std::function<void(uint64_t objects)> progress;
};

struct Snapshot {
  std::unique_ptr<Catalog> catalog;
  bool reused = false;
};

struct StoredListing {
  std::string path;
  uint64_t bytes = 0;
  std::unique_ptr<Catalog> catalog;  // Null if the file is damaged or unfinished.
};

class ListingStore {
 public:
  explicit ListingStore(std::string directory) : directory_(std::move(directory)) {}

  // Lists `source` unless a stored listing will do. If the new one cannot be stored, it is kept in memory.
  Result<Snapshot> Load(Source& source, const ListingOptions& options) const;

  // Verifies each.
  std::vector<StoredListing> List() const;
  uint64_t TotalBytes() const;
  // Removes the listings used longest ago until the rest fit `budget`. The latest always stays.
  void Prune(uint64_t budget) const;

 private:
  void RemoveAbandoned() const;

  const std::string directory_;
};

}  // namespace feedfs
