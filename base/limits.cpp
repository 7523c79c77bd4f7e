#include "base/limits.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/file.h"
#include "base/mount_table.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

// Empty if there is no such file.
std::string Contents(const std::string& path) {
  const Result<std::string> text = ReadFile(path, 64 * kMiB);
  return text.ok() ? std::string(Trim(*text)) : "";
}

// The folders of the process's groups and of their parents, as far as they are mounted.
std::vector<std::string> GroupFolders(const std::string& process) {
  const std::string groups = Contents(process + "/cgroup");
  std::vector<std::string> folders;
  for (const MountEntry& mount : ParseMountInfo(Contents(process + "/mountinfo"))) {
    const bool unified = mount.type == "cgroup2";
    if (!unified && mount.type != "cgroup") continue;
    const std::string root = mount.root == "/" ? "" : mount.root;
    const std::vector<std::string_view> options = Split(mount.options, ',');
    for (const std::string_view group : Split(groups, '\n')) {
      auto [controllers, path] = SplitAt(SplitAt(group, ':').second, ':');
      const bool here = unified ? controllers.empty() : IsIn(SplitAt(controllers, ',').first, options);
      if (!here || !path.starts_with('/') || !IsWithin(path, root)) continue;
      for (path.remove_prefix(root.size());; path = path.substr(0, path.rfind('/'))) {
        folders.push_back(mount.point + std::string(path));
        if (path.empty()) break;
      }
    }
  }
  return folders;
}

}  // namespace

// "max" and -1, which mean no limit, do not parse.
CgroupLimits CgroupLimits::Of(const std::string& process) {
  CgroupLimits limits;
  for (const std::string& folder : GroupFolders(process)) {
    const std::string share =
        FirstOf({Contents(folder + "/cpu.max"),
                 Contents(folder + "/cpu.cfs_quota_us") + " " + Contents(folder + "/cpu.cfs_period_us")});
    const std::optional<uint64_t> quota = ParseUnsigned(SplitAt(share, ' ').first);
    if (const uint64_t period = ParseUnsigned(SplitAt(share, ' ').second).value_or(0); quota && period > 0) {
      const double cores = static_cast<double>(*quota) / static_cast<double>(period);
      limits.cores = std::min(cores, limits.cores.value_or(cores));
    }
    for (const char* name : {"/memory.max", "/memory.high", "/memory.limit_in_bytes"}) {
      if (const std::optional<uint64_t> bytes = ParseUnsigned(Contents(folder + name)))
        limits.memory = std::min(*bytes, limits.memory.value_or(*bytes));
    }
  }
  return limits;
}

const CgroupLimits& CgroupLimits::Own() {
  static const CgroupLimits own = Of("/proc/self");
  return own;
}

uint64_t UsableAddressSpace() {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : UINT64_MAX;
}

uint64_t UsableMemory() {
  static const uint64_t usable =
      std::min({static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize(),
                CgroupLimits::Own().memory.value_or(UINT64_MAX), UsableAddressSpace()});
  return usable;
}

uint64_t RaiseDescriptorLimit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_max;
}

}  // namespace feedfs
