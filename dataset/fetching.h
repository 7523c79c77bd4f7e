// What the commands that read objects' bytes need to do so.
#pragma once

#include "backends/source_set.h"
#include "cache/cache_directory.h"
#include "catalog/catalog_format.h"
#include "dataset/config.h"

namespace feedfs {

// --memory, and what --buffer-size asks for beyond its share of that.
uint64_t MemoryBudgetOf(const DatasetConfig& config);
// Also raises the limit on descriptors.
FetcherConfig FetcherConfigOf(const DatasetConfig& config);

// Adds the sources of `origins` to `sources`, and returns their numbers.
Result<std::vector<uint32_t>> OpenOrigins(const std::vector<Origin>& origins, const SourceOptions& options,
                                          SourceSet& sources);
// Whose bytes those of these sources count as.
CacheOwner CacheOwnerOf(const SourceSet& sources, const std::vector<uint32_t>& numbers);

// Null if there is to be none. Reading works without one, so a failure is only for a warning.
Result<std::unique_ptr<DiskCache>> OpenDiskCache(const CacheDirectory& cache, const CacheOwner& dataset,
                                                 std::optional<uint64_t> limit);
// For the main thread.
std::unique_ptr<DiskCache> OpenDiskCacheOrWarn(const CacheDirectory& cache, const CacheOwner& dataset,
                                               std::optional<uint64_t> limit);
// For when that is lost. It makes no parent of the directory, which may be a disk that has gone.
ReopeningCache::Opener ReopenerOf(const CacheDirectory& cache, const CacheOwner& dataset,
                                  std::optional<uint64_t> limit);

// For a tree that is made for the occasion: beside the listings, or in memory if that disk is about full.
Result<Fd> OpenScratch(const DatasetConfig& config);

}  // namespace feedfs
