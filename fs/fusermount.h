// The setuid program that mounts and unmounts for users: fusermount3, or FUSE 2's fusermount, which speaks
// alike. libfuse itself would run only the former, and any file of that name.
#pragma once

#include <string>

#include "base/file.h"
#include "base/status.h"

namespace feedfs {

// One that can work for this process.
Result<std::string> FindFusermount();
// Returns the mount's device. `options` are separated by commas.
Result<Fd> MountWithFusermount(const std::string& program, const std::string& point,
                               const std::string& options);
// The failure is what it has said.
Status UnmountWithFusermount(const std::string& program, const std::string& point, bool lazy);

}  // namespace feedfs
