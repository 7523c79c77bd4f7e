#include "base/mount_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

// The kernel writes spaces, tabs, line breaks and backslashes as \ and three octal digits.
std::string Unescape(std::string_view field) {
  std::string text;
  for (size_t i = 0; i < field.size(); ++i) {
    const auto byte = field[i] == '\\' ? ParseUnsigned(field.substr(i + 1, 3), 8) : std::nullopt;
    text += byte ? static_cast<char>(*byte) : field[i];
    i += byte ? 3 : 0;
  }
  return text;
}

}  // namespace

std::vector<MountEntry> ParseMountInfo(std::string_view text) {
  std::vector<MountEntry> mounts;
  for (const std::string_view line : Split(text, '\n')) {
    const std::vector<std::string_view> fields = Split(line, ' ');
    if (fields.size() < 10) continue;
    const auto dash = std::find(fields.begin() + 6, fields.end(), "-");
    if (fields.end() - dash < 4) continue;
    MountEntry mount{std::string(fields[2]), Unescape(fields[3]), Unescape(fields[4]),
                     std::string(dash[1]),   Unescape(dash[2]),   std::string(dash[3])};
    for (const std::string_view option : Split(dash[3], ',')) {
      if (option.starts_with("user_id=")) mount.owner = ParseUnsigned(option.substr(8)).value_or(0);
    }
    mount.shared = std::any_of(fields.begin() + 6, dash,
                               [](std::string_view tag) { return tag.starts_with("shared:"); });
    mounts.push_back(std::move(mount));
  }
  return mounts;
}

std::vector<MountEntry> ReadMountTable(const std::string& process) {
  const Result<std::string> text = ReadFile("/proc/" + process + "/mountinfo", kGiB);
  return text.ok() ? ParseMountInfo(*text) : std::vector<MountEntry>();
}

std::optional<MountEntry> MountHolding(const std::string& path, const std::vector<MountEntry>& table) {
  std::optional<MountEntry> deepest;
  for (const MountEntry& mount : table) {
    // Of two on one point, the later covers the earlier.
    if (IsWithin(path, mount.point) && (!deepest || mount.point.size() >= deepest->point.size()))
      deepest = mount;
  }
  return deepest;
}

Status StaleMount(const std::string& point) {
  return IoError("{} is a stale mount whose daemon is gone; run: feedfs unmount {}", point,
                 ShellQuote(point));
}

}  // namespace feedfs
