// feedfs mount, run and unmount
#include "base/text.h"
#include "cli/commands.h"
#include "daemon/unmount.h"

namespace feedfs {
namespace {

void PrintSummary(const Daemon& daemon) {
  const Entry& root = daemon.dataset().catalog().root();
  const CacheUsage usage = daemon.dataset().data_path().fetcher->cache().Usage();
  const bool fits = daemon.dataset().root()->prefetcher.auto_filler().SnapshotFits();
  fmt::print("Mounted {} on {}: {}, {}.\n", Printable(daemon.dataset().catalog().info().source),
             Printable(daemon.options().point), FormatCount(root.files, "file"), FormatSize(root.size));
  fmt::print(
      "Cache: {} in {}{}. The data {}\n", FormatSize(usage.limit),
      Printable(RootsOf(daemon.cache_directories())),
      usage.capacity < usage.limit ? ", whose disk has room for " + FormatSize(usage.capacity) : "",
      fits
          ? "fits."
          : "does not fit, so it is fetched just ahead of your loader; 'feedfs status' tells how that goes.");
  if (const auto& shared = daemon.dataset().data_path().shared_cache)
    fmt::print("Shared cache: {}\n", Printable(shared->name()));
  if (const std::string scratch = daemon.session().scratch_directory(); !scratch.empty())
    fmt::print("New files go to {}\n", Printable(scratch));
  if (daemon.options().node.is_one_of_several())
    fmt::print("Node {}/{}: it fetches what its own ranks read.\n", daemon.options().node.index,
               daemon.options().node.count);
  if (!daemon.metrics_url().empty()) fmt::print("Metrics: {}\n", daemon.metrics_url());
  (void)std::fflush(stdout);
}

}  // namespace

Status RunMount(const DaemonOptions& options) { return LaunchDaemon(options, PrintSummary); }

Status RunJob(const JobOptions& options) { return RunJobOnMount(options, PrintSummary); }

Status RunUnmount(const UnmountArguments& arguments) {
  return UnmountAndWait(arguments.point, arguments.lazy);
}

}  // namespace feedfs
