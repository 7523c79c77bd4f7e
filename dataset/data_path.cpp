#include "dataset/data_path.h"

#include <fmt/core.h>

#include "archives/stream_unpacker.h"
#include "base/log.h"
#include "dataset/fetching.h"
#include "dataset/sharing.h"

namespace feedfs {

DataPath::DataPath(const Catalog& catalog, const DatasetConfig& config, const CacheDirectory& cache,
                   SourceSet& sources, std::vector<uint32_t> numbers, std::unique_ptr<SharedCache> shared,
                   ClusterNode node)
    : numbers_(std::move(numbers)),
      dataset_(CacheOwnerOf(sources, numbers_)),
      shared_(std::move(shared)),
      fetcher_(shared_ ? static_cast<ByteSource&>(*shared_) : sources,
               OpenDiskCacheOrWarn(cache, dataset_, config.cache_size), FetcherConfigOf(config),
               ReopenerOf(cache, dataset_, config.cache_size)),
      prefetcher_(catalog, fetcher_, node) {}

Result<std::unique_ptr<DataPath>> DataPath::Start(const LoadedTree& tree, const DatasetConfig& config,
                                                  SourceSet& sources, ClusterNode node) {
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(config.cache_dir));
  FEEDFS_TRY(cache.Prepare());
  FEEDFS_ASSIGN(std::vector<uint32_t> numbers, OpenOrigins(tree.origins, config.source_options, sources));
  tree.catalog->NumberSources(numbers);
  FEEDFS_ASSIGN(std::unique_ptr<SharedCache> shared, OpenSharedCache(config, sources));
  std::unique_ptr<DataPath> data_path(
      new DataPath(*tree.catalog, config, cache, sources, std::move(numbers), std::move(shared), node));
  auto unpacker = std::make_unique<StreamUnpacker>(data_path->fetcher_);
  if (tree.catalog->info().cached_size != 0) unpacker->Start();
  data_path->fetcher_.SetUnpacker(std::move(unpacker));
  data_path->fetcher_.Start();
  return data_path;
}

void DataPath::Stop() {
  prefetcher_.Stop();
  fetcher_.Stop();
}

}  // namespace feedfs
