// The way to the bytes of a tree's files: its sources, the cache and the prefetcher.
#pragma once

#include "cache/cache_directory.h"
#include "cache/shared/shared_cache.h"
#include "dataset/snapshot.h"
#include "prefetch/prefetcher.h"

namespace feedfs {

class DataPath {
 public:
  // Adds the tree's origins to `sources`. Both must outlive it. A cache that cannot be used is only warned
  // of.
  static Result<std::unique_ptr<DataPath>> Start(const LoadedTree& tree, const DatasetConfig& config,
                                                 SourceSet& sources, ClusterNode node = {});
  ~DataPath() { Stop(); }
  // Answers the reads that are still waiting.
  void Stop();

  Fetcher& fetcher() { return fetcher_; }
  Prefetcher& prefetcher() { return prefetcher_; }
  // Null if there is none.
  const SharedCache* shared_cache() const { return shared_.get(); }
  // Of each origin, in `sources`.
  const std::vector<uint32_t>& source_numbers() const { return numbers_; }

 private:
  DataPath(const Catalog& catalog, const DatasetConfig& config, const CacheDirectory& cache,
           SourceSet& sources, std::vector<uint32_t> numbers, std::unique_ptr<SharedCache> shared,
           ClusterNode node);

  const std::vector<uint32_t> numbers_;
  const CacheOwner dataset_;  // A view's bytes count as its source's.
  const std::unique_ptr<SharedCache> shared_;
  Fetcher fetcher_;
  Prefetcher prefetcher_;
};

}  // namespace feedfs
