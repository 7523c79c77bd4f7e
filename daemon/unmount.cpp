#include "daemon/unmount.h"

#include <poll.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "dataset/running_mount.h"
#include "fs/mount_point.h"

namespace feedfs {
namespace {

constexpr long kPidfdOpen = 434;        // On every processor. The headers of Linux 4.18 lack it.
constexpr int kExitTimeoutMs = 60'000;  // Longer than a shared cache is given for a write.

// Becomes readable when the daemon exits. Invalid if there is none, or the kernel is older than 5.3.
Fd WatchDaemon(const ControlConnection& connection) {
  return Fd(static_cast<int>(syscall(kPidfdOpen, connection.peer_pid(), 0)));
}

// Where else it is bound.
std::vector<std::string> OtherPointsOf(const MountEntry& mount) {
  std::vector<std::string> points;
  for (const MountEntry& other : ReadMountTable()) {
    if (other.device == mount.device && other.point != mount.point) points.push_back(other.point);
  }
  return points;
}

}  // namespace

Status UnmountAndWait(const std::string& point, bool lazy) {
  FEEDFS_ASSIGN(const MountEntry mount, FindMountAt(point, "unmount"));
  const Result<ControlConnection> connection = Reach(mount);
  const Fd daemon = connection.ok() ? WatchDaemon(*connection) : Fd();
  // Whatever still uses a dead mount has nothing to lose.
  lazy = lazy || connection.status().code() == Code::kStale || connection.status().code() == Code::kNotFound;
  const std::vector<std::string> before = OtherPointsOf(mount);
  FEEDFS_TRY(Unmount(mount.point, lazy));
  // A point that is new is another mount's, which has been given the device's number.
  const std::vector<std::string> after = OtherPointsOf(mount);
  if (lazy || !daemon.valid() || std::ranges::find_first_of(after, before) != after.end()) return {};
  // So that what was downloaded is in the caches by the time that this returns.
  pollfd exit{.fd = daemon.get(), .events = POLLIN, .revents = 0};
  if (poll(&exit, 1, kExitTimeoutMs) == 0) {
    LogInfo("unmounted, but its daemon (pid {}) goes on; a container may still have the mount",
            connection->peer_pid());
  }
  return {};
}

}  // namespace feedfs
