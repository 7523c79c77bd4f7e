// feedfs mount: assembles the layers, and is the daemon.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "base/log.h"
#include "base/text.h"
#include "cache/cache_directory.h"
#include "catalog/listing_store.h"
#include "cli/background.h"
#include "cli/mounted_views.h"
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

// `sources` are names; those that are paths must stay within reach.
Status CheckPlaces(const MountArguments& arguments, const std::string& point,
                   const std::vector<std::string>& sources, const CacheDirectory& cache,
                   const std::optional<ViewStore>& views) {
  const bool allow_others =
      arguments.allow_other || std::ranges::any_of(arguments.options, [](const std::string& option) {
        return option.find("allow_") != std::string::npos;
      });
  if (std::ranges::any_of(sources, [&](const std::string& source) { return IsWithin(source, point); })) {
    return {Code::kInvalid, "the mount would cover its own source; choose another mount point"};
  }
  if (IsWithin(cache.root, point)) {
    return {Code::kInvalid, "the mount would cover its own cache; choose another mount point or --cache-dir"};
  }
  if (views && IsWithin(views->directory(), point)) {
    return {Code::kInvalid,
            "the mount would cover the stored views; choose another mount point or --data-dir"};
  }
  return CheckMountPoint(point, allow_others);
}

// Opens the sources that the tree reads from, and tells its catalog their numbers.
Result<std::vector<MountedViews::Reach>> OpenOrigins(const ShownTree& tree, const SourceOptions& options,
                                                     SourceSet& sources) {
  std::vector<MountedViews::Reach> reaches;
  std::vector<uint32_t> numbers;
  for (size_t i = 0; i < tree.origins.size(); ++i) {
    const SourceAddress& address = tree.origins[i].address;
    FEEDFS_ASSIGN(std::unique_ptr<Source> source,
                  OpenSource(address.name, options.With(address.settings, false)));
    numbers.push_back(sources.Add(std::move(source)));
    for (const Origin& origin : {tree.origins[i], tree.catalog->info().origins.at(i)}) {
      reaches.push_back({origin, numbers.back(), sources[numbers.back()].address()});
    }
  }
  tree.catalog->NumberSources(std::move(numbers));
  return reaches;
}

// A view's bytes count as its source's.
Dataset DatasetOf(const std::vector<MountedViews::Reach>& reaches) {
  std::map<std::string, std::string> names;
  for (const MountedViews::Reach& reach : reaches) names[reach.live.identity()] = reach.live.name;
  Dataset dataset;
  for (const auto& [identity, name] : names) {
    dataset = {HashTo64(identity, dataset.id), dataset.name.empty() ? name : dataset.name + " + " + name};
  }
  return dataset;
}

// A mount works without a disk cache, so failing to open one is a warning.
std::unique_ptr<DiskCache> OpenDiskCache(const CacheDirectory& cache, const Dataset& dataset,
                                         std::optional<uint64_t> limit) {
  if (limit == 0) return nullptr;  // And the cache is left as it is, for other mounts.
  const ListingStore listings(cache.listings());
  if (limit) listings.Prune(*limit / 4);
  if (IsOnNetwork(cache.root)) {
    LogWarning("the cache in " + cache.root +
               " is on a network filesystem, which is slow; put it on a local disk "
               "with --cache-dir");
  }
  Result<std::unique_ptr<DiskCache>> disk = DiskCache::Open({.directory = cache.blocks(),
                                                             .dataset = dataset,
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
  fmt::print(
      "Cache: {} in {}{}. The data {}\n", FormatSize(usage.limit), Printable(mount.cache_directory),
      usage.capacity < usage.limit ? ", whose disk has room for " + FormatSize(usage.capacity) : "",
      fits
          ? "fits."
          : "does not fit, so it is fetched just ahead of your loader; 'feedfs status' tells how that goes.");
  (void)std::fflush(stdout);
}

Status Serve(Session& session, const ControlService& service, std::optional<Background>& background) {
  FEEDFS_TRY(session.Mount(service.mount_point, service.tree, service.views));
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
  Result<ViewStore> located = ViewStore::Locate(arguments.snapshot.data_dir);
  const std::optional<ViewStore> store = located.ok() ? std::optional(*std::move(located)) : std::nullopt;
  FEEDFS_ASSIGN(const Recipe recipe, RecipeOf(arguments.snapshot));
  std::vector<std::string> source_names;
  for (const Recipe::Source& source : recipe.sources) source_names.push_back(source.spelling);
  FEEDFS_TRY(CheckPlaces(arguments, point, source_names, cache, store));
  std::optional<Background> background;
  if (!arguments.foreground) {
    FEEDFS_ASSIGN(background, Background::Fork());
  }
  (void)std::signal(SIGPIPE, SIG_IGN);

  std::vector<std::string> options = arguments.options;
  if (arguments.allow_other) options.emplace_back("allow_other");
  FEEDFS_ASSIGN(std::unique_ptr<Session> session, Session::Create(NameOf(recipe), options));
  const FetcherOptions fetcher_options{AffordableRequests(arguments.max_requests), arguments.buffer_size,
                                       source_options.retry_for, source_options.offline};
  FEEDFS_TRY(cache.Prepare());
  SourceSet sources;
  FEEDFS_ASSIGN(const ShownTree shown, LoadTree(recipe, arguments.snapshot, sources));
  if (recipe.HasSteps() && shown.catalog->root().files == 0) return NothingIsLeft();
  FEEDFS_ASSIGN(const std::vector<MountedViews::Reach> reaches, OpenOrigins(shown, source_options, sources));
  const std::unique_ptr<DiskCache> disk = OpenDiskCache(cache, DatasetOf(reaches), arguments.cache_size);
  Fetcher fetcher(sources, disk.get(), fetcher_options);
  Prefetcher prefetcher(*shown.catalog, fetcher);
  prefetcher.JudgeStaleness();
  const Tree root{*shown.catalog, prefetcher, shown.origins, shown.spelling};
  MountedViews views(store, reaches, fetcher);
  fetcher.Start();

  const std::string log_file = background ? fmt::format("{}/{:016x}.log", cache.logs(), HashTo64(point)) : "";
  for (const Origin& origin : shown.origins) source_names.push_back(origin.address.name);
  // Another mount may have taken the point during a long listing.
  Status status = CheckPlaces(arguments, point, source_names, cache, store);
  if (status.ok()) {
    status = Serve(*session, {root, views, *session, fetcher, disk.get(), point, cache.root, log_file},
                   background);
  }
  // Stopping the Fetcher answers the reads that are still waiting, which takes the session.
  views.Stop();
  prefetcher.Stop();
  fetcher.Stop();
  session.reset();
  return status;
}

}  // namespace feedfs
