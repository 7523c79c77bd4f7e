#include "daemon/daemon.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/allocator.h"
#include "base/log.h"
#include "base/random_id.h"
#include "base/text.h"
#include "cache/disk/recovery.h"
#include "daemon/control_service.h"
#include "daemon/kept_options.h"
#include "daemon/metrics.h"
#include "daemon/status_report.h"
#include "daemon/supervisor.h"
#include "dataset/sharing.h"
#include "fs/mount_point.h"

namespace feedfs {
namespace {

constexpr std::string_view kMetricsKey = "metrics";
constexpr std::string_view kControlKey = "control";
constexpr std::string_view kMountedKey = "mounted";
// What a successor spends on its cache before it serves. The rest is done meanwhile.
constexpr Duration kTimeForCache = 500ms;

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

Status CheckPlaces(const DaemonOptions& options, const std::string& source) {
  FEEDFS_ASSIGN(const std::vector<CacheDirectory> caches,
                CacheDirectory::LocateAll(options.dataset.cache_dirs));
  const Result<ViewStore> store = ViewStore::Locate(options.dataset.data_dir);
  const std::string& views = store.ok() ? store->directory() : caches.front().root;
  const auto overlaps_scratch = [&scratch = options.scratch](const std::string& other) {
    return !scratch.empty() && (IsWithin(scratch, other) || IsWithin(other, scratch));
  };
  const auto is_covered = [&](const std::string& folder) { return IsWithin(folder, options.point); };
  const char* problem = nullptr;
  if (is_covered(source)) {
    problem = "the mount would cover its own source; choose another mount point";
  } else if (std::ranges::any_of(caches, is_covered, &CacheDirectory::root)) {
    problem = "the mount would cover its own cache; choose another mount point or --cache-dir";
  } else if (is_covered(views)) {
    problem = "the mount would cover the stored views; choose another mount point or --data-dir";
  } else if (overlaps_scratch(options.point)) {
    problem = "--scratch and the mount point lie one within the other; choose two apart";
  } else if (std::ranges::any_of(caches, overlaps_scratch, &CacheDirectory::root) ||
             overlaps_scratch(views)) {
    problem = "--scratch overlaps the cache or the stored views; give it a directory of its own";
  } else if (overlaps_scratch(source)) {
    problem = "what is written to --scratch could reach the source; choose a directory apart from it";
  }
  return problem == nullptr ? Status() : InvalidError(problem);
}

Result<std::unique_ptr<Daemon>> Daemon::Create(DaemonOptions options) {
  if (const std::optional<int> device = DescriptorNamedBy(options.point)) {
    fcntl(*device, F_SETFD, FD_CLOEXEC);
  } else {
    options.point = ResolvePath(options.point);
  }
  if (!options.scratch.empty()) options.scratch = ResolvePath(ExpandTilde(options.scratch));
  FEEDFS_ASSIGN(std::vector<CacheDirectory> caches, CacheDirectory::LocateAll(options.dataset.cache_dirs));
  FEEDFS_ASSIGN(Recipe recipe, RecipeOf(options.dataset));
  std::unique_ptr<Daemon> daemon(new Daemon(std::move(options), std::move(caches), std::move(recipe)));
  for (const Recipe::Source& source : daemon->recipe_.sources) {
    FEEDFS_TRY(CheckPlaces(daemon->options_, source.uri));
    for (const CacheDirectory& cache : daemon->caches_) FEEDFS_TRY(CheckCacheIsOutside(source.uri, cache));
  }
  return daemon;
}

Status Daemon::CheckMayMount() const {
  const auto lets_others_in = [](const std::string& option) { return Has(option, "allow_"); };
  return CheckMountPoint(options_.point,
                         options_.allow_other || std::ranges::any_of(options_.mount_options, lets_others_in));
}

Status Daemon::CreateSession(Handover& handover) {
  handover_ = &handover;
  supervisor_ = getppid();
  std::vector<std::string> mount_options = options_.mount_options;
  if (options_.allow_other) mount_options.emplace_back("allow_other");
  FEEDFS_ASSIGN(session_, Session::Create(NameOf(recipe_), mount_options, options_.ownership,
                                          !options_.scratch.empty(), handover));
  return {};
}

Status Daemon::StartDataset() {
  FEEDFS_TRY(dataset_->Start(options_.node, *handover_));
  dataset_->root()->prefetcher.JudgeStaleness();
  return {};
}

Status Daemon::Start(Handover& handover) {
  // Whatever can fail quickly comes before the listing.
  FEEDFS_TRY(CreateSession(handover));
  for (const CacheDirectory& cache : caches_) FEEDFS_TRY(cache.Prepare());
  FEEDFS_ASSIGN(log_file_, ChooseLogFile(options_, caches_.front()));
  if (!options_.metrics.empty()) {
    FEEDFS_ASSIGN(metrics_socket_, MetricsSocket::Listen(options_.metrics));
    handover.Put(kMetricsKey, metrics_socket_->url, metrics_socket_->socket.get());
  }
  FEEDFS_TRY(CheckSharedCache(options_.dataset));

  FEEDFS_ASSIGN(dataset_, Dataset::Load(recipe_, options_.dataset));
  if (recipe_.HasSteps() && dataset_->catalog().root().files == 0) return NothingIsLeft();
  // Only now is it known where a view's sources lie.
  for (const Origin& origin : dataset_->loaded().origins)
    FEEDFS_TRY(CheckPlaces(options_, origin.address.name));
  FEEDFS_TRY(StartDataset());
  KeepOptions(*this, handover);
  KeepLists(*dataset_, handover);
  return {};
}

Result<std::unique_ptr<Daemon>> Daemon::Inherit(DaemonOptions options, Succession succession,
                                                Handover& handover) {
  FEEDFS_ASSIGN(std::vector<CacheDirectory> caches, CacheDirectory::LocateAll(options.dataset.cache_dirs));
  // Damage to an index can bring a process down somewhere else, later.
  if (succession.recent_crashes == 2) {
    LogWarning("the cache's index is rebuilt, in case that it is the cause");
    for (const CacheDirectory& cache : caches) RemoveIndex(cache.blocks() + "/index");
  }
  FEEDFS_ASSIGN(std::unique_ptr<Dataset> dataset, Dataset::Inherit(options.dataset, handover, kTimeForCache));
  std::unique_ptr<Daemon> daemon(new Daemon(std::move(options), std::move(caches), dataset->recipe()));
  daemon->succession_ = succession;
  daemon->log_file_ = daemon->options_.log_file;
  daemon->mounted_at_ =
      static_cast<WallTime>(ParseUnsigned(handover.Inherited(kMountedKey)->bytes).value_or(0));
  if (HandoverItem* metrics = handover.Inherited(kMetricsKey))
    daemon->metrics_socket_ = {std::move(metrics->file), metrics->bytes};
  daemon->dataset_ = std::move(dataset);
  FEEDFS_TRY(daemon->CreateSession(handover));
  FEEDFS_TRY(daemon->StartDataset());
  return daemon;
}

Status Daemon::Mount() {
  Fd point_lock;
  if (!succession_) {
    // Another mount may have taken the point during a long listing.
    if (!DescriptorNamedBy(options_.point)) {
      FEEDFS_ASSIGN(point_lock, LockMountPoint(options_.point));
    }
    FEEDFS_TRY(CheckMayMount());
    mounted_at_ = WallNow();
    handover_->Put(kMountedKey, std::to_string(mounted_at_));
  }
  if (!options_.scratch.empty()) {
    FEEDFS_ASSIGN(std::unique_ptr<Scratch> scratch, Scratch::Open(options_.scratch, *handover_));
    if (!succession_ && IsOnNetwork(options_.scratch))
      LogWarning(
          "--scratch is on a network filesystem, where each write waits for the server; a local disk is "
          "better");
    session_->UseScratch(std::move(scratch));
  }
  FEEDFS_TRY(session_->Mount(options_.point, *dataset_));
  is_ending_ = !succession_;
  return {};
}

Result<Fd> Daemon::OpenControlSockets(ControlAddress& address) {
  if (HandoverItem* inherited = handover_->Inherited(kControlKey)) {
    address = ControlAddress::Parse(inherited->bytes);
    handover_->Inherited(kRequestsKey)->file = {};
    return std::move(inherited->file);
  }
  const std::optional<MountEntry> entry =
      session_->device_number().empty() ? std::nullopt : MountHolding(options_.point);
  address =
      entry ? ControlAddress::Of(*entry) : ControlAddress{geteuid(), fmt::format("{:016x}", RandomId())};
  FEEDFS_ASSIGN(Fd listener, address.Listen(Responder::kServer));
  FEEDFS_ASSIGN(const Fd requests, address.Listen(Responder::kSupervisor));
  handover_->Put(kControlKey, address.ToText(), listener.get());
  handover_->Put(kRequestsKey, "", requests.get());
  return listener;
}

// Returns whether to go on serving.
bool Daemon::Pulse(bool is_stuck, bool& is_replaced) {
  if (!is_stuck) handover_->Tell("alive");
  is_replaced = handover_->Hear(false) == "release";
  if (!handover_->supervisor().has_ended() || supervisor_.exchange(0) == 0) return !is_replaced;
  if (!options_.ends_with_supervisor)
    LogWarning("the supervisor has gone, so the mount now ends if this process does");
  return !options_.ends_with_supervisor;
}

Status Daemon::Serve(const std::function<void()>& on_serving) {
  ControlAddress address;
  FEEDFS_ASSIGN(Fd listener, OpenControlSockets(address));
  std::optional<ControlServer> control(std::in_place, std::move(listener),
                                       std::bind_front(HandleControlRequest, std::cref(*this)));
  std::unique_ptr<MetricsServer> metrics;
  if (metrics_socket_) {
    FEEDFS_ASSIGN(metrics, MetricsServer::Start(*metrics_socket_,
                                                [this] { return FormatMetrics(StatusReport(*this, {})); }));
  }
  ReleaseFreeMemory();
  bool has_served = false;
  bool is_replaced = false;
  const auto announce = [&] {
    on_serving();
    has_served = true;
    handover_->Tell("serving");
  };
  Status status = session_->Run(
      {address.ToText(), announce, [&](bool is_stuck) { return Pulse(is_stuck, is_replaced); }});
  if (!status.ok() && !has_served) return status;
  if (is_replaced) {
    control->StopAccepting();
    session_->Release();
    handover_->Close("released");
    metrics.reset();
    control.reset();
    dataset_->Stop();
    // Closing the cache could keep the successor from opening it.
    _exit(0);
  }
  is_ending_ = true;
  handover_->Close("ending");
  while (handover_->Hear(true)) {
  }
  return status;
}

void Daemon::Stop() {
  // Stopping the dataset answers the reads that are still waiting, which takes the session.
  if (dataset_) dataset_->Stop();
  const bool unmounts =
      is_ending_ && session_ && IsStillMounted(options_.point, session_->device_number(), session_->device());
  session_.reset();
  if (unmounts) (void)Unmount(options_.point, true);
}

}  // namespace feedfs
