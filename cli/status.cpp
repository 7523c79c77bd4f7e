// feedfs status
#include <sys/ioctl.h>
#include <unistd.h>

#include <map>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/status_text.h"
#include "dataset/running_mount.h"

namespace feedfs {
namespace {

using Reports = nlohmann::ordered_json;

// An array, of the one mount or of all the user's.
Result<Reports> GatherReports(const std::optional<std::string>& point) {
  Reports reports = Reports::array();
  if (point) {
    const Result<MountEntry> seen = FindMount(*point);
    const std::optional<MountEntry> mount =
        seen.ok() ? *seen : MountHolding(ResolvePath(*point), HiddenMounts());
    if (!mount) return seen.status();
    FEEDFS_ASSIGN(reports[0], FetchReport(*mount));
    return reports;
  }
  std::vector<MountEntry> mounts = ReadMountTable();
  std::ranges::copy(HiddenMounts(), std::back_inserter(mounts));
  for (const MountEntry& mount : mounts) {
    if (!mount.is_feedfs() || (geteuid() != 0 && mount.owner != geteuid())) continue;
    const Result<Reports> report = FetchReport(mount);
    reports.push_back(
        report.ok() ? *report
                    : Reports{{"source", mount.source},
                              {"state", report.status().code() == Code::kStale ? "stale" : "unreachable"},
                              {"problem", report.status().message()}});
    reports.back()["mount_point"] = mount.point;
  }
  return reports;
}

// Draws over the screen from its top, with no flicker, and leaves no mode for an interrupt to undo.
std::string AsScreen(std::string_view text) {
  winsize size{};
  const size_t rows =
      ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1 ? size.ws_row - 1 : SIZE_MAX;
  std::vector<std::string_view> lines = Split(text.substr(0, text.size() - 1), '\n');
  if (lines.size() > rows) {
    lines.resize(rows);
    lines.back() = "(more does not fit; enlarge the window, or name one mount)";
  }
  std::string screen = "\x1b[H\x1b[?7l";
  for (const std::string_view line : lines) screen += fmt::format("\x1b[2K{}\n", line);
  return screen + "\x1b[?7h\x1b[J";
}

// Also brings `earlier`, which is by mount point, up to date.
std::string DescribeSince(const Reports& reports, std::map<std::string, Reports>& earlier, double seconds) {
  std::string text = reports.empty() ? "Nothing is mounted.\n" : "";
  for (const Reports& report : reports) {
    Reports& last = earlier[report.at("mount_point")];
    const bool same = last.contains("pid") && last.at("pid") == report.value("pid", 0);
    text += DescribeActivity(report, same ? last : Reports(), seconds) + "\n";
    last = report;
  }
  return text;
}

Status WatchMounts(const StatusArguments& arguments) {
  const bool terminal = isatty(STDOUT_FILENO) != 0 && GetEnv("TERM") != "dumb";
  std::map<std::string, Reports> earlier;
  TimePoint asked_at;
  for (bool first = true;; first = false) {
    const Result<Reports> reports = GatherReports(arguments.point);
    // An unmount ends it.
    if (!reports.ok())
      return first || FindMount(arguments.point.value_or("")).ok() ? reports.status() : Status();
    const double seconds = Seconds(Clock::now() - std::exchange(asked_at, Clock::now()));
    if (arguments.json) {
      const Reports& shown = arguments.point ? reports->front() : *reports;
      fmt::print("{}\n", DumpJson(shown));
    } else {
      const std::string text = DescribeSince(*reports, earlier, seconds);
      fmt::print("{}", terminal ? AsScreen(text) : text);
    }
    if (std::fflush(stdout) != 0) return {};
    std::this_thread::sleep_until(asked_at + arguments.interval);
  }
}

}  // namespace

Status RunStatus(const StatusArguments& arguments) try {
  if (arguments.watch) return WatchMounts(arguments);
  FEEDFS_ASSIGN(const Reports reports, GatherReports(arguments.point));
  if (arguments.json) {
    PrintJson(arguments.point ? reports.front() : reports);
  } else if (reports.empty()) {
    fmt::print("Nothing is mounted.\n");
  } else {
    for (const Reports& report : reports) fmt::print("{}", DescribeMount(report));
  }
  return {};
} catch (const Reports::out_of_range&) {
  return IoError("a mount's daemon is of another version of feedfs; mount again, or add --json");
}

}  // namespace feedfs
