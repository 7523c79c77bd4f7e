// All that a cache directory holds, for looking after it. That is safe beside running mounts.
#pragma once

#include "archives/index_file.h"
#include "cache/disk/disk_cache.h"
#include "catalog/listing_store.h"

namespace feedfs {

struct CacheContents {
  static Result<CacheContents> Open(const std::string& cache_dir);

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

  std::string root;
  std::unique_ptr<DiskCache> disk;  // Null if nothing was ever cached here.
  std::vector<StoredListing> listings;
  std::vector<StoredIndex> indexes;

  std::vector<Segment> Segments() const { return disk ? disk->Segments() : std::vector<Segment>(); }
};

}  // namespace feedfs
