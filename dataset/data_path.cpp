#include "dataset/data_path.h"

#include <fmt/core.h>

#include "archives/stream_unpacker.h"
#include "base/log.h"
#include "dataset/fetching.h"
#include "dataset/sharing.h"

namespace feedfs {

Feed::Feed(const Catalog& catalog, const SnapshotArguments& arguments, const CacheDirectory& cache,
           SourceSet& sources, std::vector<uint32_t> numbers, std::unique_ptr<SharedCache> shared,
           ClusterNode node)
    : numbers_(std::move(numbers)),
      dataset_(DatasetOf(sources, numbers_)),
      shared_(std::move(shared)),
      fetcher_(shared_ ? static_cast<ByteSource&>(*shared_) : sources,
               OpenDiskCacheOrWarn(cache, dataset_, arguments.cache_size), FetcherOptionsOf(arguments),
               ReopenerOf(cache, dataset_, arguments.cache_size)),
      prefetcher_(catalog, fetcher_, node) {}

Result<std::unique_ptr<Feed>> Feed::Start(const ShownTree& tree, const SnapshotArguments& arguments,
                                          SourceSet& sources, ClusterNode node) {
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(arguments.cache_dir));
  FEEDFS_TRY(cache.Prepare());
  FEEDFS_ASSIGN(std::vector<uint32_t> numbers, OpenOrigins(tree.origins, arguments.source_options, sources));
  tree.catalog->NumberSources(numbers);
  FEEDFS_ASSIGN(std::unique_ptr<SharedCache> shared, OpenSharedCache(arguments, sources));
  std::unique_ptr<Feed> feed(
      new Feed(*tree.catalog, arguments, cache, sources, std::move(numbers), std::move(shared), node));
  auto unpacker = std::make_unique<StreamUnpacker>(feed->fetcher_);
  if (tree.catalog->info().cached_size != 0) unpacker->Start();
  feed->fetcher_.SetUnpacker(std::move(unpacker));
  feed->fetcher_.Start();
  return feed;
}

void Feed::Stop() {
  prefetcher_.Stop();
  fetcher_.Stop();
}

}  // namespace feedfs
