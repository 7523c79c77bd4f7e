// feedfs warm

#include <nlohmann/json.hpp>

#include "base/progress.h"
#include "base/text.h"
#include "cli/commands.h"
#include "dataset/running_mount.h"

namespace feedfs {
namespace {

// Follows the fill until it ends, and returns its last report.
Result<nlohmann::json> Follow(const MountEntry& mount, const std::string& path) {
  Progress progress("warming");
  nlohmann::json report;
  FEEDFS_TRY(
      Ask(mount, "warm " + Hex(PathInMount(mount, path)), [&](const std::string& line, ControlConnection&) {
        report = nlohmann::json::parse(line);
        const bool is_measuring = report.at("state") == "measuring";
        const bool is_running = report.at("state") == "running";
        if (is_measuring) progress.Count(report.at("files"), "file");
        if (is_running) progress.Bytes(report.at("cached_bytes"), report.at("bytes"));
        return is_measuring || is_running;
      }));
  return report;
}

Status Warm(const std::string& path) {
  FEEDFS_ASSIGN(const MountEntry mount, FindMount(path));
  FEEDFS_ASSIGN(const nlohmann::json report, Follow(mount, path));
  if (report.at("state") == "done") {
    fmt::print("{} is cached: {}, {}.\n", Printable(path), FormatCount(report.at("files"), "file"),
               FormatSize(report.at("bytes")));
    return {};
  }
  const std::string failure =
      fmt::format("cannot warm {}: {}", path, report.at("problem").get<std::string>());
  if (report.at("state") != "too_large") return IoError(failure);
  return NoSpaceError(failure + "; warm a part of it, or mount with a larger --cache-size");
}

}  // namespace

Status RunWarm(const WarmArguments& arguments) {
  for (const std::string& path : arguments.paths) FEEDFS_TRY(Warm(path));
  return {};
}

}  // namespace feedfs
