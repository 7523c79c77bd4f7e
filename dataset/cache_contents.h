// All that the cache directories hold, for looking after them. That is safe beside running mounts.
#pragma once

#include "archives/index_file.h"
#include "cache/cache_directory.h"
#include "cache/disk/disk_cache.h"
#include "catalog/listing_store.h"

namespace feedfs {

struct CacheContents {
  static Result<CacheContents> Open(const std::vector<std::string>& cache_dirs);

  struct Usage {
    uint64_t cached_bytes = 0;
    uint64_t listing_bytes = 0;
    uint64_t data_bytes = 0;
    WallTime last_used = 0;
  };
  std::map<std::string, Usage> BySource(uint64_t& total) const;
  // Reads everything, with progress, and drops what is damaged.
  Result<VerifyReport> Verify(uint64_t& damaged_listings) const;
  // Removes what is of `source`, or everything, and returns its size.
  Result<uint64_t> Clear(const std::optional<std::string>& source) const;

  std::vector<CacheDirectory> directories;
  std::vector<std::unique_ptr<DiskCache>> disks;  // Of those in which something was ever cached.
  std::vector<StoredListing> listings;
  std::vector<StoredIndex> indexes;

  std::vector<Segment> Segments() const;
};

}  // namespace feedfs
