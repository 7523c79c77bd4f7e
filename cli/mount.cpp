// feedfs mount: assembles the layers, and is the daemon.
#include "cli/mount.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "daemon/allocator.h"
#include "daemon/background.h"
#include "daemon/control_service.h"
#include "daemon/metrics_server.h"
#include "daemon/mounted_views.h"
#include "daemon/score_sink.h"
#include "daemon/systemd.h"
#include "dataset/data_path.h"
#include "dataset/fetching.h"
#include "dataset/sharing.h"
#include "dataset/snapshot.h"
#include "fs/mount_point.h"

namespace feedfs {
namespace {

std::string ScratchDirectoryOf(const MountArguments& arguments) {
  return arguments.scratch.empty() ? "" : ResolvePath(ExpandTilde(arguments.scratch));
}

Status CheckScratch(const std::string& scratch, const std::string& point,
                    const std::vector<std::string>& sources, const std::vector<std::string>& own) {
  const auto overlaps = [&](const std::string& other) {
    return !scratch.empty() && (IsWithin(scratch, other) || IsWithin(other, scratch));
  };
  if (overlaps(point))
    return {Code::kInvalid, "--scratch and the mount point lie one within the other; choose two apart"};
  if (std::ranges::any_of(own, overlaps))
    return {Code::kInvalid,
            "--scratch overlaps the cache or the stored views; give it a directory of its own"};
  if (std::ranges::any_of(sources, overlaps))
    return {Code::kInvalid,
            "what is written to --scratch could reach the source; choose a directory apart from it"};
  return {};
}

Status OpenScratchFor(Session& session, const std::string& directory) {
  FEEDFS_ASSIGN(std::unique_ptr<Scratch> scratch, Scratch::Open(directory));
  if (IsOnNetwork(directory))
    LogWarning(
        "--scratch is on a network filesystem, where each write waits for the server; a local disk is "
        "better");
  session.UseScratch(std::move(scratch));
  return {};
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
  FEEDFS_TRY(CheckScratch(ScratchDirectoryOf(arguments), point, sources,
                          {cache.root, views ? views->directory() : cache.root}));
  return CheckMountPoint(point, allow_others);
}

std::vector<MountedViews::Reach> ReachesOf(const LoadedTree& tree, const SourceSet& sources,
                                           const std::vector<uint32_t>& numbers) {
  std::vector<MountedViews::Reach> reaches;
  for (size_t i = 0; i < numbers.size(); ++i) {
    for (const Origin& origin : {tree.origins[i], tree.catalog->info().origins.at(i)})
      reaches.push_back({origin, numbers[i], sources[numbers[i]].address()});
  }
  return reaches;
}

// One that is out of reach costs only speed, and may come back.
Status CheckSharedCache(const DatasetConfig& arguments) {
  FEEDFS_ASSIGN(const std::unique_ptr<BlobStore> store, OpenSharedStore(arguments));
  if (const Status probed = store ? ProbeSharedStore(*store, false) : Status(); !probed.ok())
    LogWarning(fmt::format("going on without the shared cache {} until it can be read: {}", store->name(),
                           probed.message()));
  return {};
}

void PrintSummary(const ControlService& mount) {
  const Entry& root = mount.tree.catalog.root();
  const CacheUsage usage = mount.fetcher.cache().Usage();
  const bool fits = CacheFootprint(mount.tree.catalog.CachedSize(root), root.files) <= usage.capacity;
  fmt::print("Mounted {} on {}: {}, {}.\n", Printable(mount.tree.catalog.info().source),
             Printable(mount.mount_point), FormatCount(root.files, "file"), FormatSize(root.size));
  fmt::print(
      "Cache: {} in {}{}. The data {}\n", FormatSize(usage.limit), Printable(mount.cache_directory),
      usage.capacity < usage.limit ? ", whose disk has room for " + FormatSize(usage.capacity) : "",
      fits
          ? "fits."
          : "does not fit, so it is fetched just ahead of your loader; 'feedfs status' tells how that goes.");
  if (mount.shared_cache != nullptr) fmt::print("Shared cache: {}\n", Printable(mount.shared_cache->name()));
  if (const std::string scratch = mount.session.scratch_directory(); !scratch.empty())
    fmt::print("New files go to {}\n", Printable(scratch));
  if (mount.node.is_one_of_several())
    fmt::print("Node {}/{}: it fetches what its own ranks read.\n", mount.node.index, mount.node.count);
  if (!mount.metrics_url.empty()) fmt::print("Metrics: {}\n", mount.metrics_url);
  (void)std::fflush(stdout);
}

// Empty for stderr.
Result<std::string> ChooseLogFile(const MountArguments& arguments, const std::string& point,
                                  const CacheDirectory& cache) {
  const bool chosen = !arguments.log_file.empty();
  if (!chosen && arguments.foreground) return std::string();
  if (arguments.log_file == "-")
    return Status(Code::kInvalid, "--log-file takes a file; to log to stderr, mount with -f");
  const std::string path = chosen ? ResolvePath(ExpandTilde(arguments.log_file))
                                  : fmt::format("{}/{:016x}.log", cache.logs(), HashTo64(point));
  if (IsWithin(path, point))
    return Status(Code::kInvalid, "the mount would cover its own log; choose another --log-file");
  // It is renamed when it is full, which is not for a device.
  if (struct stat info{}; stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode))
    return Status(Code::kInvalid,
                  path + " is no plain file; choose another --log-file, or log to stderr with -f");
  const Status opened = OpenFile(path, O_WRONLY | O_CREAT | O_APPEND).status();
  if (opened.ok()) return path;
  if (chosen)
    return Status(opened.code(), "cannot log to " + opened.message() + "; choose another --log-file");
  LogWarning("logging to syslog until this can be written, or --log-file names another: " + opened.message());
  return path;
}

Status Serve(Session& session, Fd point_lock, const ControlService& service, ScoreSink store_scores,
             const std::optional<MetricsSocket>& metrics, std::optional<Background>& background,
             bool outlive_parent) {
  // libfuse leaves a signal alone that nohup has had ignored.
  if (!outlive_parent) (void)std::signal(SIGHUP, SIG_DFL);
  FEEDFS_TRY(session.Mount(service.mount_point, service.tree, service.views, std::move(store_scores)));
  const std::optional<MountEntry> entry = MountHolding(service.mount_point);
  point_lock = Fd();
  if (!entry || !entry->is_feedfs())
    return {Code::kIo, "the mount is not in /proc/self/mountinfo; is /proc mounted?"};
  FEEDFS_ASSIGN(const auto control,
                ControlServer::Start(*entry, [&](const auto& request, const auto& connection) {
                  service.Handle(request, connection);
                }));
  std::unique_ptr<MetricsServer> metrics_server;
  if (metrics) {
    FEEDFS_ASSIGN(metrics_server, MetricsServer::Start(*metrics, [&] { return service.Metrics(); }));
  }
  if (background) outlive_parent ? Background::OutliveParent() : Background::EndOnlyWithParent();
  KeepLittleFreeMemory();
  return session.Run([&] {
    PrintSummary(service);
    if (!service.log_file.empty()) {
      LogToFile(service.log_file);
      LogInfo(fmt::format("serving {} on {}", service.tree.catalog.info().source, service.mount_point));
    }
    background ? background->Detach() : TellSystemdReady();
  });
}

}  // namespace

Status RunMount(const MountArguments& arguments) { return MountThen(arguments, nullptr); }

Status MountThen(const MountArguments& arguments, const std::function<int(const Background& daemon)>& then) {
  LimitArenas();
  const std::string point = ResolvePath(arguments.point);
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(arguments.dataset.cache_dir));
  Result<ViewStore> located = ViewStore::Locate(arguments.dataset.data_dir);
  const std::optional<ViewStore> store = located.ok() ? std::optional(*std::move(located)) : std::nullopt;
  FEEDFS_ASSIGN(const Recipe recipe, RecipeOf(arguments.dataset));
  ScoreSink store_scores = ScoreSinkFor(arguments.dataset.data_dir);
  std::vector<std::string> source_names;
  for (const Recipe::Source& source : recipe.sources) source_names.push_back(source.uri);
  FEEDFS_TRY(CheckPlaces(arguments, point, source_names, cache, store));
  for (const std::string& name : source_names) FEEDFS_TRY(CheckCacheIsOutside(name, cache));
  std::optional<Background> background;
  if (!arguments.foreground) {
    FEEDFS_ASSIGN(background, Background::Fork());
    if (background->child() != 0) _exit(then ? then(*background) : background->AwaitChild());
    if (then) dup2(STDERR_FILENO, STDOUT_FILENO);
  }
  (void)std::signal(SIGPIPE, SIG_IGN);

  std::vector<std::string> options = arguments.options;
  if (arguments.allow_other) options.emplace_back("allow_other");
  FEEDFS_ASSIGN(std::unique_ptr<Session> session,
                Session::Create(NameOf(recipe), options, arguments.ownership, !arguments.scratch.empty()));
  FEEDFS_TRY(cache.Prepare());
  FEEDFS_ASSIGN(const std::string log_file, ChooseLogFile(arguments, point, cache));
  std::optional<MetricsSocket> metrics;
  if (!arguments.metrics.empty()) {
    FEEDFS_ASSIGN(metrics, MetricsSocket::Listen(arguments.metrics));
  }
  FEEDFS_TRY(CheckSharedCache(arguments.dataset));
  SourceSet sources;
  FEEDFS_ASSIGN(const LoadedTree shown, LoadTree(recipe, arguments.dataset, sources));
  if (recipe.HasSteps() && shown.catalog->root().files == 0) return NothingIsLeft();
  FEEDFS_ASSIGN(const std::unique_ptr<DataPath> data_path,
                DataPath::Start(shown, arguments.dataset, sources, arguments.node));
  data_path->prefetcher().JudgeStaleness();
  const Tree root{*shown.catalog, data_path->prefetcher(), shown.origins, shown.uri};
  MountedViews views(store, ReachesOf(shown, sources, data_path->source_numbers()), data_path->fetcher(),
                     arguments.node);

  for (const Origin& origin : shown.origins) source_names.push_back(origin.address.name);
  // Another mount may have taken the point during a long listing.
  FEEDFS_ASSIGN(Fd point_lock, LockMountPoint(point));
  Status status = CheckPlaces(arguments, point, source_names, cache, store);
  // Only now is it known where a view's sources lie.
  if (status.ok() && !arguments.scratch.empty())
    status = OpenScratchFor(*session, ScratchDirectoryOf(arguments));
  try {
    if (status.ok())
      status = Serve(*session, std::move(point_lock),
                     {root, views, *session, data_path->fetcher(), point, cache.root, log_file,
                      metrics ? metrics->url : "", MemoryBudgetOf(arguments.dataset),
                      data_path->shared_cache(), arguments.node},
                     std::move(store_scores), metrics, background, !then);
  } catch (const std::system_error& error) {
    status = {Code::kIo, error.what()};
  }
  // Stopping the Fetcher answers the reads that are still waiting, which takes the session.
  views.Stop();
  data_path->Stop();
  session.reset();
  return status;
}

}  // namespace feedfs
