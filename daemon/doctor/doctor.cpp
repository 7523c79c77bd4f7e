#include "daemon/doctor/doctor.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>

#include "cache/cache_directory.h"
#include "dataset/inputs.h"
#include "dataset/running_mount.h"
#include "dataset/sharing.h"
#include "fs/mount_way.h"

namespace feedfs {
namespace {

using Verdict = Checkup::Verdict;

void CheckFuse(Checkup& checkup) {
  const Result<MountWay> way = MountWay::Find();
  checkup.Add("FUSE",
              !way.ok()                              ? Verdict::kFailed
              : way->kind == MountWay::kOwnNamespace ? Verdict::kWarning
                                                     : Verdict::kOk,
              way.ok() ? way->Describe() : way.status().message());
  for (const MountEntry& mount : ReadMountTable()) {
    if (!mount.is_feedfs() || mount.owner != geteuid()) continue;
    if (const Status reached = Reach(mount).status(); reached.code() == Code::kStale)
      checkup.Add("mounts", Verdict::kWarning, reached.message());
  }
}

// Most machines never need this, so it is only advice.
void AdviseOnContainers(Checkup& checkup) {
  const std::optional<MountEntry> root = MountHolding("/");
  checkup.Add("docker", Verdict::kOk,
              fmt::format("to use a mount in a container, {}{}mount with --allow-other, and pass its parent "
                          "as -v PARENT:/data:rslave",
                          MayAllowOthers() ? "" : "have root add user_allow_other to /etc/fuse.conf, ",
                          root && root->shared ? "" : "have root run 'mount --make-rshared /', "));
}

// In bytes a second, through to the disk.
Result<double> MeasureWriting(const std::string& directory, uint64_t size) {
  FEEDFS_ASSIGN(const Fd file, OpenScratchFile(directory));
  const std::string bytes(size, 'x');
  const TimePoint start = Clock::now();
  FEEDFS_TRY(WriteAt(file, 0, bytes));
  if (fdatasync(file.get()) != 0) return ErrnoStatus(errno, directory);
  return static_cast<double>(size) / Seconds(Clock::now() - start);
}

// `size` is its share of --cache-size.
Status CheckCacheDisk(const CacheDirectory& cache, uint64_t size, Checkup& checkup) {
  FEEDFS_TRY(cache.Prepare());
  struct statvfs disk {};
  const uint64_t free = statvfs(cache.root.c_str(), &disk) == 0 ? disk.f_bavail * disk.f_frsize : 0;
  const Result<double> rate = MeasureWriting(cache.root, std::clamp(free / 4, kKiB, 32 * kMiB));
  if (!rate.ok())
    return IoError("cannot write in {} ({}); choose another --cache-dir", cache.root,
                   rate.status().message());
  std::string advice;
  if (free < kGiB) advice = "; that holds little, so choose a larger disk with --cache-dir";
  if (size > free) advice = "; unless the cache already holds the difference, --cache-size does not fit";
  if (IsOnNetwork(cache.root))
    advice = "; it is on a network filesystem, so choose a local disk with --cache-dir";
  checkup.Add("cache", advice.empty() ? Verdict::kOk : Verdict::kWarning,
              fmt::format("{} has {} free, and writes {}/s{}", cache.root, FormatSize(free),
                          FormatSize(static_cast<uint64_t>(*rate)), advice));
  return {};
}

Status CheckCache(const DatasetConfig& config, Checkup& checkup) {
  FEEDFS_ASSIGN(const std::vector<CacheDirectory> caches, CacheDirectory::LocateAll(config.cache_dirs));
  for (const CacheDirectory& cache : caches)
    FEEDFS_TRY(CheckCacheDisk(cache, config.cache_size.value_or(0) / caches.size(), checkup));
  return {};
}

void CheckSharing(const DatasetConfig& config, Checkup& checkup) {
  const Result<std::unique_ptr<BlobStore>> store = OpenSharedStore(config);
  if (store.ok() && !*store) return;
  const Status probed = store.ok() ? ProbeSharedStore(**store, true) : store.status();
  checkup.Add(
      "shared",
      probed.ok()                     ? Verdict::kOk
      : probed.code() == Code::kStale ? Verdict::kWarning
                                      : Verdict::kFailed,
      probed.ok() ? (*store)->name() + " can be read and written, and takes claims" : probed.message());
}

// A view or an export stands for the sources that it reads.
Status OpenSources(const DatasetConfig& config, SourceSet& sources) {
  FEEDFS_ASSIGN(const Recipe recipe, RecipeOf(config));
  for (const Recipe::Source& source : recipe.sources) {
    FEEDFS_ASSIGN(const std::optional<Input> view, OpenViewOrExport(source.uri, config));
    if (view) {
      FEEDFS_TRY(OpenOrigins(view->origins, config.source_options, sources).status());
    } else {
      FEEDFS_ASSIGN(auto opened, OpenSource(source.uri, config.source_options));
      sources.Add(std::move(opened));
    }
  }
  return {};
}

}  // namespace

void RunChecks(const DatasetConfig& config, Checkup& checkup) {
  CheckFuse(checkup);
  AdviseOnContainers(checkup);
  if (const Status cache = CheckCache(config, checkup); !cache.ok())
    checkup.Add("cache", Verdict::kFailed, cache.message());
  CheckSharing(config, checkup);
  if (config.sources.empty()) return;
  SourceSet sources;
  const Status opened = config.source_options.offline
                            ? InvalidError("--offline allows no request; leave it out")
                            : OpenSources(config, sources);
  if (!opened.ok()) checkup.Add("source", Verdict::kFailed, opened.message());
  for (uint32_t number = 0; number < sources.size(); ++number) CheckSource(sources[number], checkup);
}

}  // namespace feedfs
