// The room that a part of a tree takes in the cache.
#pragma once

#include "cache/disk/disk_cache.h"
#include "catalog/catalog.h"

namespace feedfs {

inline uint64_t Footprint(const Catalog& catalog, const Entry& entry) {
  return CacheFootprint(catalog.CachedSize(entry), entry.is_folder ? entry.files : 1);
}

}  // namespace feedfs
