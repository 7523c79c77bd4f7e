#include "fs/mount_point.h"

#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <thread>

#include "base/abstract_socket.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "fs/fusermount.h"
#include "fs/mount_way.h"

namespace feedfs {
namespace {

constexpr std::array kUnmountPausesMs = {0, 100, 200, 300, 400};

Status CheckUnprivileged(const std::string& point, bool allow_others) {
  if (access(point.c_str(), W_OK) != 0) {
    return DeniedError("mounting on " + point +
                       " needs write permission for it; choose a directory of your own");
  }
  if (allow_others && !MayAllowOthers())
    return DeniedError("only root may let other users in; have root add user_allow_other to /etc/fuse.conf");
  return {};
}

bool IsConnected(int device) {
  pollfd state{device, 0, 0};
  return poll(&state, 1, 0) == 0;
}

Status CheckDescriptor(int device) {
  const char* const remedy = "; a privileged helper has to open /dev/fuse, mount that, and pass it on";
  if (struct stat info{};
      fstat(device, &info) != 0 || !S_ISCHR(info.st_mode) || info.st_rdev != makedev(10, 229))
    return InvalidError("descriptor {} is not open on /dev/fuse{}", device, remedy);
  return IsConnected(device) ? Status() : InvalidError("descriptor {} is not mounted{}", device, remedy);
}

}  // namespace

std::optional<int> DescriptorNamedBy(std::string_view point) {
  const std::optional<uint64_t> number =
      FolderOf(point) == "/dev/fd/" ? ParseUnsigned(NameOf(point)) : std::nullopt;
  return number ? std::optional(static_cast<int>(std::min<uint64_t>(*number, INT32_MAX))) : std::nullopt;
}

// After a lazy unmount, another mount may have the point; and once the connection has ended, the number too.
bool IsStillMounted(const std::string& point, const std::string& number, int device) {
  const std::optional<MountEntry> there = MountHolding(point);
  return there && there->device == number && IsConnected(device);
}

Status CheckMountPoint(const std::string& point, bool allow_others) {
  if (const std::optional<int> device = DescriptorNamedBy(point)) return CheckDescriptor(*device);
  // Unlike stat, this is never answered from the kernel's cache.
  struct statvfs disk {};
  const int error = statvfs(point.c_str(), &disk) == 0 ? 0 : errno;
  const std::optional<MountEntry> mount = MountHolding(point);
  if (mount && mount->is_feedfs()) {
    if (error == ENOTCONN) return StaleMount(mount->point);
    return InvalidError("{} is already mounted on {}; choose another directory, or run: feedfs unmount {}",
                        mount->source, mount->point, ShellQuote(mount->point));
  }
  if (error == ENOTCONN) {
    return IoError("{} is a stale mount of another program; run: fusermount3 -uz {}", point,
                   ShellQuote(mount ? mount->point : point));
  }
  if (error == ENOENT) {
    return NotFoundError("the mount point {} does not exist; create it with: mkdir -p {}", point,
                         ShellQuote(point));
  }
  if (error != 0)
    return ErrnoStatus(error, "choose another mount point, since this cannot be used: " + point);
  std::error_code ignored;
  if (!std::filesystem::is_directory(point, ignored))
    return InvalidError("the mount point " + point + " is not a directory; choose an empty directory");
  const std::filesystem::directory_iterator first(point, ignored);
  if (first != std::filesystem::directory_iterator()) {
    return InvalidError("the mount point " + point +
                        " is not empty, and a mount would hide its files; choose an empty directory");
  }
  FEEDFS_ASSIGN(const MountWay way, MountWay::Find());
  if (way.kind == MountWay::kOwnNamespace) return DeniedError(way.Describe());
  return way.kind == MountWay::kPrivilege ? Status() : CheckUnprivileged(point, allow_others);
}

// It goes by the parent folder, which has one identity under all its paths and is not about to be covered.
Result<Fd> LockMountPoint(const std::string& point) {
  struct stat parent {};
  (void)stat(std::string(FolderOf(point)).c_str(), &parent);
  const AbstractAddress address(
      fmt::format("feedfs/mounting/{}/{}/{:x}", parent.st_dev, parent.st_ino, HashTo64(NameOf(point))));
  return BindWhenFree(address, "another process is mounting on " + point + "; choose another directory");
}

Status Unmount(const std::string& point, bool lazy) {
  Status status;
  // Even a passing look, such as that of df or a monitoring agent, makes a mount busy.
  for (const int pause : kUnmountPausesMs) {
    std::this_thread::sleep_for(std::chrono::milliseconds(pause));
    if (umount2(point.c_str(), UMOUNT_NOFOLLOW | (lazy ? MNT_DETACH : 0)) == 0) return {};
    if (errno == EBUSY) continue;
    if (errno != EPERM) return ErrnoStatus(errno, "cannot unmount " + point);
    const Result<std::string> fusermount = FindFusermount();
    if (!fusermount.ok()) return fusermount.status().Wrap("cannot unmount " + point + ": ");
    status = UnmountWithFusermount(*fusermount, point, lazy);
    const std::optional<MountEntry> mount = MountHolding(point);
    // It gives no errno, but has no other reason than that it is busy to leave a user's own mount in place.
    if (status.ok() || lazy || !mount || mount->point != point || mount->owner != geteuid()) return status;
  }
  if (!status.ok()) LogInfo(status.message());
  return IoError("{0} is in use; end what uses it (fuser -vm {1}), or run: feedfs unmount --lazy {1}", point,
                 ShellQuote(point));
}

}  // namespace feedfs
