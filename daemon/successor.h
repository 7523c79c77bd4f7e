// A serving process other than a mount's first, and the commands that ask for one.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/mount_table.h"
#include "daemon/kept_options.h"

namespace feedfs {

// For a process that a supervisor has started. It serves until the mount ends or it is replaced.
[[noreturn]] void RunSuccessor(const ParseWords& parse);

// These return once the successor serves. That of the first is this very program.
Status RestartMount(const MountEntry& mount);
// Returns what `feedfs refresh --json` prints. Notices and progress go to this process's stderr.
Result<nlohmann::ordered_json> RefreshMount(const MountEntry& mount);

}  // namespace feedfs
