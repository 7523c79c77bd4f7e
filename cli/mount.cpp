// feedfs mount: assembles the layers, and is the daemon.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "base/log.h"
#include "base/text.h"
#include "cli/background.h"
#include "cli/snapshot.h"
#include "fs/control_service.h"
#include "fs/mount_point.h"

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

Status CheckPlaces(const MountArguments& arguments, const std::string& point, const Source& source,
                   const CacheDirectory& cache) {
  const bool allow_others =
      arguments.allow_other || std::ranges::any_of(arguments.options, [](const std::string& option) {
        return option.find("allow_") != std::string::npos;
      });
  if (IsWithin(source.name(), point)) {
    return {Code::kInvalid, "the mount would cover its own source; choose another mount point"};
  }
  if (IsWithin(cache.root, point)) {
    return {Code::kInvalid, "the mount would cover its own cache; choose another mount point or --cache-dir"};
  }
  return CheckMountPoint(point, allow_others);
}

// A mount works without a disk cache, so failing to open one is a warning.
std::unique_ptr<DiskCache> OpenDiskCache(const CacheDirectory& cache, const Source& source,
                                         std::optional<uint64_t> limit) {
  if (limit == 0) return nullptr;  // And the cache is left as it is, for other mounts.
  const ListingStore listings(cache.listings());
  if (limit) listings.Prune(*limit / 4);
  if (cache.IsOnNetwork()) {
    LogWarning("the cache in " + cache.root +
               " is on a network filesystem, which is slow; put it on a local disk "
               "with --cache-dir");
  }
  Result<std::unique_ptr<DiskCache>> disk =
      DiskCache::Open({.directory = cache.blocks(),
                       .dataset = Dataset{HashTo64(source.identity()), source.name()},
                       .limit = limit,
                       .other_bytes = listings.TotalBytes()});
  if (disk.ok()) return *std::move(disk);
  LogWarning(
      fmt::format("nothing will be cached, since the cache in {} cannot be used ({}); choose another with "
                  "--cache-dir",
                  cache.root, disk.status().message()));
  return nullptr;
}

void PrintSummary(const ControlService& mount) {
  const Entry& root = mount.tree.catalog.root();
  const CacheUsage usage = mount.disk != nullptr ? mount.disk->Usage() : CacheUsage();
  const bool fits = CacheFootprint(root.size, root.files) <= usage.capacity;
  fmt::print("Mounted {} on {}: {}, {}.\n", Printable(mount.tree.catalog.info().source),
             Printable(mount.mount_point), FormatCount(root.files, "file"), FormatSize(root.size));
  fmt::print("Cache: {} in {}{}. The data {}\n", FormatSize(usage.limit), Printable(mount.cache_directory),
             usage.capacity < usage.limit ? ", whose disk has room for " + FormatSize(usage.capacity) : "",
             fits ? "fits." : "does not fit; for full speed, what you train on must (see --cache-size).");
  (void)std::fflush(stdout);
}

Status Serve(Session& session, const ControlService& service, std::optional<Background>& background) {
  FEEDFS_TRY(session.Mount(service.mount_point, service.tree));
  const std::optional<MountEntry> entry = MountHolding(service.mount_point);
  if (!entry || !entry->is_feedfs())
    return {Code::kIo, "the mount is not in /proc/self/mountinfo; is /proc mounted?"};
  FEEDFS_ASSIGN(const auto control,
                ControlServer::Start(*entry, [&](const auto& request, const auto& connection) {
                  service.Handle(request, connection);
                }));
  if (background) Background::OutliveParent();
  return session.Run([&] {
    PrintSummary(service);
    if (!background) return;
    if (const Status logging = LogToFile(service.log_file); !logging.ok())
      LogWarning("no log: " + logging.message());
    background->Detach();
    LogInfo(fmt::format("serving {} on {}", service.tree.catalog.info().source, service.mount_point));
  });
}

}  // namespace

Status RunMount(const MountArguments& arguments) {
  const std::string point = ResolvePath(arguments.point);
  const SourceOptions& source_options = arguments.snapshot.source_options;
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(arguments.snapshot.cache_dir));
  FEEDFS_ASSIGN(const std::unique_ptr<Source> source, OpenSource(arguments.snapshot.source, source_options));
  FEEDFS_TRY(CheckPlaces(arguments, point, *source, cache));
  std::optional<Background> background;
  if (!arguments.foreground) {
    FEEDFS_ASSIGN(background, Background::Fork());
  }
  (void)std::signal(SIGPIPE, SIG_IGN);

  std::vector<std::string> options = arguments.options;
  if (arguments.allow_other) options.emplace_back("allow_other");
  FEEDFS_ASSIGN(std::unique_ptr<Session> session, Session::Create(source->name(), options));
  const FetcherOptions fetcher_options{AffordableRequests(arguments.max_requests), arguments.buffer_size,
                                       source_options.retry_for, source_options.offline};
  FEEDFS_ASSIGN(const Snapshot snapshot, LoadSnapshot(*source, cache, arguments.snapshot));
  const std::unique_ptr<DiskCache> disk = OpenDiskCache(cache, *source, arguments.cache_size);
  Fetcher fetcher(*source, disk.get(), fetcher_options);
  Prefetcher prefetcher(*snapshot.catalog, fetcher);
  fetcher.Start();
  prefetcher.Start();

  const std::string log_file = background ? fmt::format("{}/{:016x}.log", cache.logs(), HashTo64(point)) : "";
  // Another mount may have taken the point during a long listing.
  Status status = CheckPlaces(arguments, point, *source, cache);
  if (status.ok()) {
    status =
        Serve(*session,
              {{*snapshot.catalog, prefetcher}, *session, fetcher, disk.get(), point, cache.root, log_file},
              background);
  }
  // Stopping the Fetcher answers the reads that are still waiting, which takes the session.
  prefetcher.Stop();
  fetcher.Stop();
  session.reset();
  return status;
}

}  // namespace feedfs
