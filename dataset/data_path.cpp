#include "dataset/data_path.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include "archives/index_file.h"
#include "archives/stream_unpacker.h"
#include "base/log.h"
#include "cache/cache_directory.h"
#include "catalog/listing_store.h"
#include "dataset/sharing.h"

namespace feedfs {
namespace {

// Each request in flight has a socket, and as many again may be kept alive. Raises the limit on descriptors,
// and returns how many requests it allows.
int AffordableRequests(int wanted) {
  constexpr uint64_t kOtherDescriptors = 400;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  return static_cast<int>(
      std::min<uint64_t>(wanted, std::max<uint64_t>(8, Excess(files.rlim_max, kOtherDescriptors) / 3)));
}

FetcherConfig FetcherConfigOf(const DatasetConfig& config) {
  // Each has a buffer of up to 256 KiB in libcurl.
  const auto most_requests =
      static_cast<int>(std::min<uint64_t>(config.memory_budget() / (2 * kMiB), INT32_MAX));
  return {.max_requests = AffordableRequests(std::min(config.max_requests, most_requests)),
          .memory = config.buffer_size.value_or(config.memory / 8),
          .retry_for = config.source_options.retry_for,
          .offline = config.source_options.offline,
          .hedge_after = config.hedge_after,
          .decoder_memory = config.memory / 4,
          .order_memory = config.memory / 2};
}

CacheOwner CacheOwnerOf(const SourceSet& sources, const std::vector<uint32_t>& numbers) {
  std::map<std::string, std::string> names;
  for (const uint32_t number : numbers) names[sources[number].address().identity()] = sources[number].name();
  CacheOwner dataset;
  for (const auto& [identity, name] : names)
    dataset = {HashTo64(identity, dataset.id), dataset.name.empty() ? name : dataset.name + " + " + name};
  return dataset;
}

Result<std::unique_ptr<DiskCache>> OpenDiskCache(const CacheDirectory& cache, const CacheOwner& dataset,
                                                 std::optional<uint64_t> limit,
                                                 std::shared_ptr<RetentionPolicy> retention) {
  if (limit == 0) return std::unique_ptr<DiskCache>();  // And the cache is left as it is, for other mounts.
  const ListingStore listings(cache.listings());
  if (limit) listings.Prune(*limit / 4);
  uint64_t other_bytes = listings.TotalBytes();
  for (const StoredIndex& index : ListIndexes(cache.indexes())) other_bytes += index.bytes;
  return DiskCache::Open({.directory = cache.blocks(),
                          .dataset = dataset,
                          .limit = limit,
                          .other_bytes = other_bytes,
                          .retention = std::move(retention)});
}

// Null if there is to be none. Reading works without one.
std::unique_ptr<DiskCache> OpenDiskCacheOrWarn(const CacheDirectory& cache, const CacheOwner& dataset,
                                               std::optional<uint64_t> limit) {
  // Indexing archives and then serving them opens it twice.
  static std::set<std::string> said;
  const auto warn = [](const std::string& text) {
    if (said.insert(text).second) LogWarning(text);
  };
  if (limit != 0 && IsOnNetwork(cache.root)) {
    warn("the cache in " + cache.root +
         " is on a network filesystem, which is slow; put it on a local disk with --cache-dir");
  }
  Result<std::unique_ptr<DiskCache>> disk =
      OpenDiskCache(cache, dataset, limit, std::make_shared<RetentionPolicy>());
  if (disk.ok()) return *std::move(disk);
  warn(fmt::format(
      "nothing is cached for now, since the cache in {} cannot be used ({}); choose another with --cache-dir",
      cache.root, disk.status().message()));
  return nullptr;
}

// It makes no parent of the directory, which may be a disk that has gone.
ReopeningCache::Opener ReopenerOf(const CacheDirectory& cache, const CacheOwner& dataset,
                                  std::optional<uint64_t> limit) {
  if (limit == 0) return nullptr;
  return [=](std::optional<uint64_t> earlier,
             std::shared_ptr<RetentionPolicy> retention) -> Result<std::unique_ptr<DiskCache>> {
    if (mkdir(cache.root.c_str(), 0700) != 0 && errno != EEXIST) return ErrnoStatus(errno, cache.root);
    FEEDFS_TRY(cache.Prepare());
    return OpenDiskCache(cache, dataset, earlier > 0 ? earlier : limit, std::move(retention));
  };
}

}  // namespace

Result<std::unique_ptr<DataPath>> DataPath::Start(const DatasetConfig& config, SourceSet& sources,
                                                  const std::vector<uint32_t>& numbers, bool unpacks) {
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(config.cache_dir));
  FEEDFS_TRY(cache.Prepare());
  const FetcherConfig limits = FetcherConfigOf(config);
  const CacheOwner owner = CacheOwnerOf(sources, numbers);
  auto path = std::make_unique<DataPath>();
  FEEDFS_ASSIGN(path->shared_cache, OpenSharedCache(config, sources, limits.memory / 8));
  path->fetcher =
      std::make_unique<Fetcher>(path->shared_cache ? static_cast<ByteSource&>(*path->shared_cache) : sources,
                                OpenDiskCacheOrWarn(cache, owner, config.cache_size), limits,
                                ReopenerOf(cache, owner, config.cache_size));
  auto unpacker = std::make_unique<StreamUnpacker>(*path->fetcher);
  if (unpacks) unpacker->Start();
  path->fetcher->SetUnpacker(std::move(unpacker));
  path->fetcher->Start();
  return path;
}

}  // namespace feedfs
