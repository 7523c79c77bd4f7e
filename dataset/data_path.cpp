#include "dataset/data_path.h"

#include <sys/stat.h>
#include <unistd.h>

#include "archives/index_file.h"
#include "archives/stream_unpacker.h"
#include "base/log.h"
#include "cache/cache_directory.h"
#include "catalog/listing_store.h"
#include "dataset/sharing.h"

namespace feedfs {
namespace {

constexpr uint64_t kOtherDescriptors = 400;
// Each request in flight has a socket, and more may be kept alive, to the store and to a shared cache.
constexpr uint64_t kDescriptorsPerRequest = 3;
// For a request's connection, and libcurl's buffer.
constexpr uint64_t kMemoryPerRequest = 512 * kKiB;

// Indexing archives and then serving them starts a DataPath twice.
void WarnOnce(const std::string& text) {
  static std::set<std::string> said;
  if (said.insert(text).second) LogWarning(text);
}

int MostRequests(const DatasetConfig& config, uint64_t descriptors) {
  const uint64_t affordable =
      std::max<uint64_t>(8, Excess(descriptors, kOtherDescriptors) / kDescriptorsPerRequest);
  const uint64_t wanted =
      config.max_requests.value_or(std::min<uint64_t>(config.memory_budget() / kMemoryPerRequest, 1 << 20));
  if (config.max_requests && wanted > affordable) {
    WarnOnce(
        fmt::format("--max-requests is cut to {}, since only {} files may be open; raise ulimit -Hn to {}",
                    affordable, descriptors, kOtherDescriptors + wanted * kDescriptorsPerRequest));
  }
  return static_cast<int>(std::min(wanted, affordable));
}

FetcherConfig FetcherConfigOf(const DatasetConfig& config, uint64_t descriptors) {
  return {.max_requests = MostRequests(config, descriptors),
          .memory = config.buffer_size.value_or(config.memory / 4),
          .retry_for = config.source_options.retry_for,
          .offline = config.source_options.offline,
          .hedge_after = config.hedge_after,
          .decoder_memory = config.memory / 4,
          .order_memory = config.memory / 2,
          .spares_memory = !config.buffer_size};
}

CacheOwner CacheOwnerOf(const SourceSet& sources, const std::vector<uint32_t>& numbers) {
  std::map<std::string, std::string> names;
  for (const uint32_t number : numbers) names[sources[number].address().identity()] = sources[number].name();
  CacheOwner dataset;
  for (const auto& [identity, name] : names)
    dataset = {HashTo64(identity, dataset.id), dataset.name.empty() ? name : dataset.name + " + " + name};
  return dataset;
}

Result<std::unique_ptr<DiskCache>> OpenDiskCache(const CacheDirectory& cache, DiskCacheOptions options) {
  if (options.resumes_within && access(cache.root.c_str(), F_OK) != 0) return ErrnoStatus(errno, cache.root);
  const ListingStore listings(cache.listings());
  if (options.limit) listings.Prune(*options.limit / 4);
  options.directory = cache.blocks();
  options.other_bytes = listings.TotalBytes();
  for (const StoredIndex& index : ListIndexes(cache.indexes())) options.other_bytes += index.bytes;
  return DiskCache::Open(std::move(options));
}

// Reading works without it, so a failure is only warned of.
CacheDisk OpenCacheDisk(const CacheDirectory& cache, const DiskCacheOptions& options) {
  if (IsOnNetwork(cache.root)) {
    WarnOnce("the cache in " + cache.root +
             " is on a network filesystem, which is slow; put it on a local disk with --cache-dir");
  }
  CacheDisk disk;
  if (Result<std::unique_ptr<DiskCache>> opened = OpenDiskCache(cache, options); opened.ok()) {
    disk.cache = *std::move(opened);
  } else if (opened.status().transient()) {
    WarnOnce(fmt::format("the cache in {} is not used for the moment, since {}", cache.root,
                         opened.status().message()));
  } else {
    WarnOnce(
        fmt::format("nothing is cached for now, since the cache in {} cannot be used ({}); choose another "
                    "with --cache-dir",
                    cache.root, opened.status().message()));
  }
  // It makes no parent of the directory, which may be a disk that has gone.
  disk.reopen = [=](std::optional<uint64_t> earlier,
                    std::shared_ptr<RetentionPolicy> retention) -> Result<std::unique_ptr<DiskCache>> {
    if (mkdir(cache.root.c_str(), 0700) != 0 && errno != EEXIST) return ErrnoStatus(errno, cache.root);
    FEEDFS_TRY(cache.Prepare());
    DiskCacheOptions again = options;
    if (earlier > 0) again.limit = earlier;
    again.resumes_within.reset();
    again.retention = std::move(retention);
    return OpenDiskCache(cache, std::move(again));
  };
  return disk;
}

// `descriptors` are for them all.
Result<std::vector<CacheDisk>> OpenCacheDisks(const DatasetConfig& config, const CacheOwner& dataset,
                                              uint64_t descriptors) {
  FEEDFS_ASSIGN(const std::vector<CacheDirectory> directories, CacheDirectory::LocateAll(config.cache_dirs));
  // A mount that is taken over goes on without a disk that has gone.
  for (const CacheDirectory& cache : config.resumes_within ? std::vector<CacheDirectory>() : directories)
    FEEDFS_TRY(cache.Prepare());
  std::vector<CacheDisk> disks;
  if (config.cache_size == 0) return disks;  // And the cache is left as it is, for other mounts.
  DiskCacheOptions options{.dataset = dataset,
                           .resumes_within = config.resumes_within,
                           .most_open_files = descriptors / directories.size()};
  if (config.cache_size) options.limit = *config.cache_size / directories.size();
  for (const CacheDirectory& cache : directories) disks.push_back(OpenCacheDisk(cache, options));
  return disks;
}

}  // namespace

Result<std::unique_ptr<DataPath>> DataPath::Start(const DatasetConfig& config, SourceSet& sources,
                                                  const std::vector<uint32_t>& numbers, bool unpacks) {
  const uint64_t descriptors = RaiseDescriptorLimit();
  FetcherConfig limits = FetcherConfigOf(config, descriptors);
  const uint64_t for_segments = std::max(
      descriptors / 4, Excess(descriptors, kOtherDescriptors + limits.max_requests * kDescriptorsPerRequest));
  auto path = std::make_unique<DataPath>();
  FEEDFS_TRY(AddSharedCache(config, sources, limits, *path));
  FEEDFS_ASSIGN(std::vector<CacheDisk> disks,
                OpenCacheDisks(config, CacheOwnerOf(sources, numbers), for_segments));
  path->fetcher = std::make_unique<Fetcher>(
      path->pack_reader ? static_cast<ByteSource&>(*path->pack_reader) : sources, std::move(disks), limits);
  auto unpacker = std::make_unique<StreamUnpacker>(*path->fetcher);
  if (unpacks) unpacker->Start();
  path->fetcher->SetUnpacker(std::move(unpacker));
  path->fetcher->Start();
  return path;
}

}  // namespace feedfs
