// The kernel's table of mounts. Reading it touches no filesystem, so it works when a mount is dead or hung.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace feedfs {

struct MountEntry {
  std::string device;  // "major:minor".
  std::string root;    // The folder of the filesystem that is mounted: "/", unless it is a bind mount.
  std::string point;
  std::string type;
  std::string source;
  std::string options;  // The filesystem's own, with commas between.
  uid_t owner = 0;      // Of a FUSE mount.
  bool shared = false;  // Mounts made below it reach its copies in containers.

  bool is_feedfs() const { return type == "fuse.feedfs"; }
};

std::vector<MountEntry> ParseMountInfo(std::string_view text);
std::vector<MountEntry> ReadMountTable(const std::string& process = "self");
// The mount that the resolved `path` lies in, or is the point of.
std::optional<MountEntry> MountHolding(const std::string& path,
                                       const std::vector<MountEntry>& table = ReadMountTable());

// What to tell a user about a mount whose daemon is gone.
Status StaleMount(const std::string& point);

}  // namespace feedfs
