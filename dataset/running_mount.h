// How commands find and reach a running mount.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "base/mount_table.h"
#include "dataset/control_socket.h"

namespace feedfs {

// The feedfs mount that `path` lies in, or is the point of.
Result<MountEntry> FindMount(const std::string& path);
// The one whose point is `point`. `command` is for the remedy.
Result<MountEntry> FindMountAt(const std::string& point, std::string_view command);
// Of `path`, which lies in `mount`, from the root of its filesystem.
std::string PathInMount(const MountEntry& mount, const std::string& path);
// kStale means that the mount's daemon is gone.
Result<ControlConnection> Reach(const MountEntry& mount, Responder responder = Responder::kServer);
// Sends `request` to the serving process, and gives `on_line` each line of the answer until it returns false.
// If that process ends meanwhile, its successor is asked.
Status Ask(const MountEntry& mount, const std::string& request,
           const std::function<bool(const std::string& line, ControlConnection& connection)>& on_line);
// What `feedfs status --json` prints.
Result<nlohmann::ordered_json> FetchReport(const MountEntry& mount);

// This user's that only a job sees, since they are in its namespace.
std::vector<MountEntry> HiddenMounts();

}  // namespace feedfs
