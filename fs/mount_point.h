// Checks on a mount point before anything slow is done, and unmounting. Paths are resolved ones.
#pragma once

#include <string>

#include "base/status.h"
#include "fs/mount_table.h"

namespace feedfs {

// Whether this user can mount FUSE filesystems at all, with the remedy if not.
Status CheckMayMount();
bool MayAllowOthers();
// Whether this user can mount a FUSE filesystem on `point` now, with the remedy if not.
Status CheckMountPoint(const std::string& point, bool allow_others);

// What to tell a user about a mount whose daemon is gone.
Status StaleMount(const std::string& point);

// A lazy unmount hides the mount at once, and ends it when its last user has left.
Status Unmount(const std::string& point, bool lazy);

}  // namespace feedfs
