// Checks on a mount point before anything slow is done, and unmounting. Paths are resolved ones.
#pragma once

#include <string>

#include "base/file.h"
#include "base/mount_table.h"
#include "base/status.h"

namespace feedfs {

// The N of a mount point that is spelt /dev/fd/N, which stands for a device that someone else has mounted.
std::optional<int> DescriptorNamedBy(std::string_view point);

// Whether this user can mount a FUSE filesystem on `point` now, with the remedy if not.
Status CheckMountPoint(const std::string& point, bool allow_others);

// Holding it from a CheckMountPoint until the mount exists keeps two processes from both passing the check,
// and one mount from covering the other.
Result<Fd> LockMountPoint(const std::string& point);

// A lazy unmount hides the mount at once, and ends it when its last user has left.
Status Unmount(const std::string& point, bool lazy);
// Whether `point` still shows the mount with the device number `number`, whose /dev/fuse is `device`.
bool IsStillMounted(const std::string& point, const std::string& number, int device);

}  // namespace feedfs
