// The way to objects' bytes: a Fetcher, with the disk cache, the shared cache and the sources behind it.
#pragma once

#include "cache/shared/packs.h"
#include "dataset/config.h"

namespace feedfs {

struct DataPath {
  // For the sources with these `numbers`. `sources` must outlive it, and is stopped with it. With `unpacks`,
  // it takes a thread for archives at once. A cache that cannot be used is only warned of. For the main
  // thread.
  static Result<std::unique_ptr<DataPath>> Start(const DatasetConfig& config, SourceSet& sources,
                                                 const std::vector<uint32_t>& numbers, bool unpacks);

  // These three are null if there is no shared cache.
  std::unique_ptr<PackBuilder> pack_builder;
  std::unique_ptr<SharedCache> shared_cache;
  std::unique_ptr<PackReader> pack_reader;
  std::unique_ptr<Fetcher> fetcher;
};

}  // namespace feedfs
