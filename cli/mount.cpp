// feedfs mount, run, refresh, restart and unmount
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/changes_text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "daemon/successor.h"
#include "daemon/supervisor_client.h"
#include "daemon/unmount.h"
#include "dataset/running_mount.h"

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

Status RunRefresh(const RefreshArguments& arguments) {
  FEEDFS_ASSIGN(const MountEntry mount, FindMountAt(arguments.point, "refresh"));
  FEEDFS_ASSIGN(const nlohmann::ordered_json report, RefreshMount(mount));
  if (const std::string renumbered = report.value("renumbered", ""); !renumbered.empty())
    LogWarning(renumbered);
  if (arguments.json) {
    PrintJson(report);
    return {};
  }
  fmt::print("Refreshed {}: {}, {}.\n", Printable(mount.point), FormatCount(report.at("files"), "file"),
             FormatSize(report.at("bytes")));
  const auto change = [&](const char* kind) {
    return ViewChange{report.at(kind).at("files"), report.at(kind).at("examples")};
  };
  const ViewChanges changes{change("added"), change("removed"), change("changed"), change("relabelled")};
  PrintChanges(changes);
  for (const std::string name : report.at("views"))
    fmt::print("  {}/{} shows its newest version\n", kViewsFolder, Printable(name));
  if (!changes.empty() || !report.at("views").empty()) return {};
  const std::string source = report.at("source");
  fmt::print("Nothing changed.{}\n",
             Has(source, kViewScheme) ? " A view stays as it is until 'feedfs view refresh NAME'." : "");
  return {};
}

Status RunRestart(const std::string& point) {
  FEEDFS_ASSIGN(const MountEntry mount, FindMountAt(point, "restart"));
  FEEDFS_TRY(RestartMount(mount));
  fmt::print("Restarted {} with feedfs {}.\n", Printable(mount.point), FEEDFS_VERSION);
  return {};
}

Status RunUnmount(const UnmountArguments& arguments) {
  return UnmountAndWait(arguments.point, arguments.lazy);
}

}  // namespace feedfs
