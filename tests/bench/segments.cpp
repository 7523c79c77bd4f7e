// Measures what a read, a batch of writes and opening after a kill cost in a full cache of few segments, and
// of many.
//
//   segments DIR COUNT...
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "cache/disk/disk_cache.h"

namespace feedfs {
namespace {

constexpr uint64_t kFileSize = 38'000;
constexpr uint64_t kDataset = 1;

ObjectId IdOf(uint64_t number) { return HashTo128(std::to_string(number)); }

// Of processor time, for each call.
double Microseconds(int calls, const std::function<void()>& call) {
  const std::clock_t began = std::clock();
  for (int i = 0; i < calls; ++i) call();
  return 1e6 * static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC / calls;
}

Status Measure(const std::string& directory, uint64_t count, size_t descriptors) {
  const std::string bytes(kFileSize, 'x');
  FEEDFS_TRY(MakeDirectories(directory + "/segments"));
  const SegmentFiles files(directory + "/segments", 0);
  for (uint64_t number = 0; number < count; ++number) {
    SegmentWriter writer(files, {kDataset});
    const NewExtent extent{IdOf(number), 0, bytes};
    SegmentWriter::Batch batch = writer.Prepare({&extent, 1});
    FEEDFS_TRY(writer.Write(batch));
  }
  FEEDFS_ASSIGN(std::unique_ptr<DiskCache> cache, DiskCache::Open({.directory = directory}));
  const uint64_t size = std::exchange(cache, nullptr)->Usage().used;
  const DiskCacheOptions options{directory, CacheOwner{kDataset}, size + 64 * kKiB, 0, {}, descriptors};
  if (fork() == 0) _exit(DiskCache::Open(options).ok() ? 0 : 1);
  wait(nullptr);
  const TimePoint killed = Clock::now();
  FEEDFS_ASSIGN(cache, DiskCache::Open(options));
  const std::chrono::duration<double, std::milli> opening = Clock::now() - killed;

  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): every run is to be alike.
  std::string buffer(kFileSize, '\0');
  uint64_t failures = 0;
  const auto read = [&] {
    const std::vector<Extent> extents = cache->Find(IdOf(random() % count), {0, kFileSize});
    cache->MarkUsed(extents);
    failures += extents.size() == 1 && cache->Read(extents[0], extents[0].range, buffer) ? 0 : 1;
  };
  Microseconds(static_cast<int>(3 * count), read);
  const double reading = Microseconds(20'000, read);
  const double upkeep = Microseconds(5, [&] { cache->Maintain(); });
  uint64_t next = count;
  const auto insert = [&](WallTime displace_before, bool fits) {
    const std::array<NewExtent, 2> extents = {{{IdOf(next), 0, bytes}, {IdOf(next + 1), 0, bytes}}};
    next += extents.size();
    std::vector<bool> stored;
    failures += cache->Insert(extents, displace_before, stored).ok() == fits ? 0 : 1;
  };
  const double refusing = Microseconds(2000, [&] { insert(0, false); });
  const double evicting = Microseconds(200, [&, now = WallNow() + 1] { insert(now, true); });
  if (failures > 0) return IoError("{} calls went otherwise than planned", failures);
  fmt::print("| {} | {:.0f} µs | {:.0f} µs | {:.0f} µs | {:.0f} µs | {:.0f} ms |\n", count, reading, refusing,
             evicting, upkeep, opening.count());
  return {};
}

}  // namespace
}  // namespace feedfs

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): it may end so.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  fmt::print(
      "| Segments | A read | A batch that is refused | One that evicts | A second's upkeep | Opening after a "
      "kill "
      "|\n|---|---|---|---|---|---|\n");
  for (int i = 2; i < argc; ++i) {
    const std::string directory = std::string(argv[1]) + "/feedfs-segments";
    const feedfs::Status status = feedfs::Measure(directory, std::stoul(argv[i]), files.rlim_max - 100);
    std::filesystem::remove_all(directory);
    if (!status.ok()) return fmt::print(stderr, "{}\n", status.message()), 1;
  }
}
