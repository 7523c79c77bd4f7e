// How a command asks a mount's supervisor for a successor.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/mount_table.h"
#include "base/status.h"

namespace feedfs {

// Both return once the successor serves. RestartMount makes the calling program the successor.
Status RestartMount(const MountEntry& mount);
// Returns what `feedfs refresh --json` prints. Notices and progress go to this process's stderr.
Result<nlohmann::ordered_json> RefreshMount(const MountEntry& mount);

}  // namespace feedfs
