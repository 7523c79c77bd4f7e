// How commands find and reach a running mount.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "base/mount_table.h"
#include "dataset/control_socket.h"

namespace feedfs {

// The feedfs mount that `path` lies in, or is the point of.
Result<MountEntry> FindMount(const std::string& path);
// Of `path`, which lies in `mount`, from the root of its filesystem.
std::string PathInMount(const MountEntry& mount, const std::string& path);
// kStale means that the mount's daemon is gone.
Result<ControlConnection> Reach(const MountEntry& mount);
// Reaches the daemon and sends `request`.
Result<ControlConnection> Ask(const MountEntry& mount, const std::string& request);
// The next line of the answer.
Result<std::string> ReceiveAnswer(const MountEntry& mount, ControlConnection& connection);
// What `feedfs status --json` prints.
Result<nlohmann::ordered_json> FetchReport(const MountEntry& mount);

}  // namespace feedfs
