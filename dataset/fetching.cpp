#include "dataset/fetching.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <set>

#include "archives/index_file.h"
#include "base/log.h"
#include "catalog/listing_store.h"

namespace feedfs {
namespace {

// Each request in flight has a socket, and as many again may be kept alive. Returns how many can be afforded.
int AffordableRequests(int wanted) {
  constexpr uint64_t kOtherDescriptors = 400;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  return static_cast<int>(
      std::min<uint64_t>(wanted, std::max<uint64_t>(8, Excess(files.rlim_max, kOtherDescriptors) / 3)));
}

}  // namespace

uint64_t MemoryBudgetOf(const DatasetConfig& config) {
  return config.memory + Excess(config.buffer_size.value_or(0), config.memory / 8);
}

FetcherConfig FetcherConfigOf(const DatasetConfig& config) {
  // Each has a buffer of up to 256 KiB in libcurl.
  const auto most_requests =
      static_cast<int>(std::min<uint64_t>(MemoryBudgetOf(config) / (2 * kMiB), INT32_MAX));
  return {.max_requests = AffordableRequests(std::min(config.max_requests, most_requests)),
          .memory = config.buffer_size.value_or(config.memory / 8),
          .retry_for = config.source_options.retry_for,
          .offline = config.source_options.offline,
          .hedge_after = config.hedge_after,
          .decoder_memory = config.memory / 4,
          .order_memory = config.memory / 2};
}

Result<std::vector<uint32_t>> OpenOrigins(const std::vector<Origin>& origins, const SourceOptions& options,
                                          SourceSet& sources) {
  std::vector<uint32_t> numbers;
  for (const Origin& origin : origins) {
    FEEDFS_ASSIGN(std::unique_ptr<Source> source,
                  OpenSource(origin.address.name, options.With(origin.address.settings, false)));
    numbers.push_back(sources.Add(std::move(source)));
  }
  return numbers;
}

CacheOwner CacheOwnerOf(const SourceSet& sources, const std::vector<uint32_t>& numbers) {
  std::map<std::string, std::string> names;
  for (const uint32_t number : numbers) names[sources[number].address().identity()] = sources[number].name();
  CacheOwner dataset;
  for (const auto& [identity, name] : names) {
    dataset = {HashTo64(identity, dataset.id), dataset.name.empty() ? name : dataset.name + " + " + name};
  }
  return dataset;
}

Result<std::unique_ptr<DiskCache>> OpenDiskCache(const CacheDirectory& cache, const CacheOwner& dataset,
                                                 std::optional<uint64_t> limit) {
  if (limit == 0) return std::unique_ptr<DiskCache>();  // And the cache is left as it is, for other mounts.
  const ListingStore listings(cache.listings());
  if (limit) listings.Prune(*limit / 4);
  uint64_t other_bytes = listings.TotalBytes();
  for (const StoredIndex& index : ListIndexes(cache.indexes())) other_bytes += index.bytes;
  return DiskCache::Open(
      {.directory = cache.blocks(), .dataset = dataset, .limit = limit, .other_bytes = other_bytes});
}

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
  Result<std::unique_ptr<DiskCache>> disk = OpenDiskCache(cache, dataset, limit);
  if (disk.ok()) return *std::move(disk);
  warn(
      fmt::format("nothing is cached for now, since the cache in {} cannot be used ({}); choose another with "
                  "--cache-dir",
                  cache.root, disk.status().message()));
  return nullptr;
}

ReopeningCache::Opener ReopenerOf(const CacheDirectory& cache, const CacheOwner& dataset,
                                  std::optional<uint64_t> limit) {
  if (limit == 0) return nullptr;
  return [=](std::optional<uint64_t> earlier) -> Result<std::unique_ptr<DiskCache>> {
    if (mkdir(cache.root.c_str(), 0700) != 0 && errno != EEXIST) return ErrnoStatus(errno, cache.root);
    FEEDFS_TRY(cache.Prepare());
    return OpenDiskCache(cache, dataset, earlier > 0 ? earlier : limit);
  };
}

Result<Fd> OpenScratch(const DatasetConfig& config) {
  constexpr uint64_t kAmpleRoom = 4 * kGiB;
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(config.cache_dir));
  FEEDFS_TRY(cache.Prepare());
  if (struct statvfs disk{};
      statvfs(cache.root.c_str(), &disk) == 0 && disk.f_bavail * disk.f_frsize > kAmpleRoom) {
    if (Result<Fd> file = OpenScratchFile(cache.listings()); file.ok()) return file;
  }
  return OpenScratchFile("");
}

}  // namespace feedfs
