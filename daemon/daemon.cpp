#include "daemon/daemon.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/allocator.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/control_service.h"
#include "daemon/metrics.h"
#include "daemon/status_report.h"
#include "dataset/sharing.h"
#include "fs/mount_point.h"

namespace feedfs {
namespace {

// An unreachable shared cache only slows the mount, so it is no error.
Status CheckSharedCache(const DatasetConfig& config) {
  FEEDFS_ASSIGN(const std::unique_ptr<BlobStore> store, OpenSharedStore(config));
  if (const Status probed = store ? ProbeSharedStore(*store, false) : Status(); !probed.ok())
    LogWarning("going on without the shared cache {} until it can be read: {}", store->name(),
               probed.message());
  return {};
}

// Empty for stderr.
Result<std::string> ChooseLogFile(const DaemonOptions& options, const CacheDirectory& cache) {
  const bool chosen = !options.log_file.empty();
  if (!chosen && options.foreground) return std::string();
  if (options.log_file == "-")
    return InvalidError("--log-file takes a file; to log to stderr, mount with -f");
  const std::string path = chosen ? ResolvePath(ExpandTilde(options.log_file))
                                  : fmt::format("{}/{:016x}.log", cache.logs(), HashTo64(options.point));
  if (IsWithin(path, options.point))
    return InvalidError("the mount would cover its own log; choose another --log-file");
  // Rotation would rename a device or a pipe.
  if (struct stat info{}; stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode))
    return InvalidError(path + " is no plain file; choose another --log-file, or log to stderr with -f");
  const Status opened = OpenFile(path, O_WRONLY | O_CREAT | O_APPEND).status();
  if (opened.ok()) return path;
  if (chosen) return opened.Wrap("cannot log to ", "; choose another --log-file");
  LogWarning("logging to syslog until this can be written, or --log-file names another: " + opened.message());
  return path;
}

}  // namespace

Result<std::unique_ptr<Daemon>> Daemon::Create(DaemonOptions options) {
  options.point = ResolvePath(options.point);
  if (!options.scratch.empty()) options.scratch = ResolvePath(ExpandTilde(options.scratch));
  if (options.allow_other) options.mount_options.emplace_back("allow_other");
  FEEDFS_ASSIGN(std::vector<CacheDirectory> caches, CacheDirectory::LocateAll(options.dataset.cache_dirs));
  FEEDFS_ASSIGN(Recipe recipe, RecipeOf(options.dataset));
  std::unique_ptr<Daemon> daemon(new Daemon(std::move(options), std::move(caches), std::move(recipe)));
  for (const Recipe::Source& source : daemon->recipe_.sources) {
    FEEDFS_TRY(daemon->CheckPlaces(source.uri));
    for (const CacheDirectory& cache : daemon->caches_) FEEDFS_TRY(CheckCacheIsOutside(source.uri, cache));
  }
  return daemon;
}

// If `source` is a path, it must stay within reach, as must feedfs's own directories.
Status Daemon::CheckPlaces(const std::string& source) const {
  const Result<ViewStore> store = ViewStore::Locate(options_.dataset.data_dir);
  const std::string& views = store.ok() ? store->directory() : caches_.front().root;
  const auto overlaps_scratch = [&scratch = options_.scratch](const std::string& other) {
    return !scratch.empty() && (IsWithin(scratch, other) || IsWithin(other, scratch));
  };
  const auto is_covered = [&](const std::string& folder) { return IsWithin(folder, options_.point); };
  const char* problem = nullptr;
  if (is_covered(source)) {
    problem = "the mount would cover its own source; choose another mount point";
  } else if (std::ranges::any_of(caches_, is_covered, &CacheDirectory::root)) {
    problem = "the mount would cover its own cache; choose another mount point or --cache-dir";
  } else if (is_covered(views)) {
    problem = "the mount would cover the stored views; choose another mount point or --data-dir";
  } else if (overlaps_scratch(options_.point)) {
    problem = "--scratch and the mount point lie one within the other; choose two apart";
  } else if (std::ranges::any_of(caches_, overlaps_scratch, &CacheDirectory::root) ||
             overlaps_scratch(views)) {
    problem = "--scratch overlaps the cache or the stored views; give it a directory of its own";
  } else if (overlaps_scratch(source)) {
    problem = "what is written to --scratch could reach the source; choose a directory apart from it";
  }
  return problem == nullptr ? Status() : InvalidError(problem);
}

Status Daemon::CheckMayMount() const {
  const auto lets_others_in = [](const std::string& option) { return Has(option, "allow_"); };
  return CheckMountPoint(options_.point, std::ranges::any_of(options_.mount_options, lets_others_in));
}

Status Daemon::Start() {
  // Whatever can fail quickly comes before the listing.
  FEEDFS_ASSIGN(session_, Session::Create(NameOf(recipe_), options_.mount_options, options_.ownership,
                                          !options_.scratch.empty()));
  for (const CacheDirectory& cache : caches_) FEEDFS_TRY(cache.Prepare());
  FEEDFS_ASSIGN(log_file_, ChooseLogFile(options_, caches_.front()));
  if (!options_.metrics.empty()) {
    FEEDFS_ASSIGN(metrics_socket_, MetricsSocket::Listen(options_.metrics));
  }
  FEEDFS_TRY(CheckSharedCache(options_.dataset));

  FEEDFS_ASSIGN(dataset_, Dataset::Load(recipe_, options_.dataset));
  if (recipe_.HasSteps() && dataset_->catalog().root().files == 0) return NothingIsLeft();
  // Only now is it known where a view's sources lie.
  for (const Origin& origin : dataset_->loaded().origins) FEEDFS_TRY(CheckPlaces(origin.address.name));
  FEEDFS_TRY(dataset_->Start(options_.node));
  dataset_->root()->prefetcher.JudgeStaleness();
  return {};
}

Status Daemon::Mount() {
  // Another mount may have taken the point during a long listing.
  FEEDFS_ASSIGN(const Fd point_lock, LockMountPoint(options_.point));
  FEEDFS_TRY(CheckMayMount());
  if (!options_.scratch.empty()) {
    FEEDFS_ASSIGN(std::unique_ptr<Scratch> scratch, Scratch::Open(options_.scratch));
    if (IsOnNetwork(options_.scratch))
      LogWarning(
          "--scratch is on a network filesystem, where each write waits for the server; a local disk is "
          "better");
    session_->UseScratch(std::move(scratch));
  }
  mounted_at_ = WallNow();
  return session_->Mount(options_.point, *dataset_);
}

Status Daemon::Serve(const std::function<void()>& on_serving) {
  const std::optional<MountEntry> entry = MountHolding(options_.point);
  if (!entry || !entry->is_feedfs())
    return IoError("the mount is not in /proc/self/mountinfo; is /proc mounted?");
  FEEDFS_ASSIGN(const auto control,
                ControlServer::Start(*entry, std::bind_front(HandleControlRequest, std::cref(*this))));
  std::unique_ptr<MetricsServer> metrics;
  if (metrics_socket_) {
    FEEDFS_ASSIGN(metrics, MetricsServer::Start(*metrics_socket_,
                                                [this] { return FormatMetrics(StatusReport(*this, {})); }));
  }
  ReleaseFreeMemory();
  return session_->Run(on_serving);
}

void Daemon::Stop() {
  // Stopping the dataset answers the reads that are still waiting, which takes the session.
  if (dataset_) dataset_->Stop();
  session_.reset();
}

}  // namespace feedfs
