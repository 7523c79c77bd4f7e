#include "dataset/running_mount.h"

#include <sys/statvfs.h>

#include <cerrno>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace feedfs {

Result<MountEntry> FindMount(const std::string& path) {
  std::optional<MountEntry> mount = MountHolding(ResolvePath(path));
  if (mount && mount->is_feedfs()) return *std::move(mount);
  return NotFoundError(path + " is not a feedfs mount; 'feedfs status' lists those there are");
}

std::string PathInMount(const MountEntry& mount, const std::string& path) {
  return mount.root + "/" + ResolvePath(path).substr(mount.point.size());
}

Result<ControlConnection> Reach(const MountEntry& mount) {
  Result<ControlConnection> connection = ControlConnection::To(mount);
  // Touching a live mount would wait for its daemon, and keep it from being unmounted meanwhile.
  if (connection.status().code() != Code::kNotFound) return connection;
  if (struct statvfs totals{};
      statvfs(mount.point.c_str(), &totals) != 0 && (errno == ENOTCONN || errno == ECONNABORTED)) {
    return StaleError(StaleMount(mount.point).message());
  }
  return IoError("the daemon of " + mount.point + " is in another container; run this there");
}

Result<ControlConnection> Ask(const MountEntry& mount, const std::string& request) {
  Result<ControlConnection> connection = Reach(mount);
  if (connection.ok()) connection->Send(request);  // A failure shows as a missing answer.
  return connection;
}

Result<std::string> ReceiveAnswer(const MountEntry& mount, ControlConnection& connection) {
  if (std::optional<std::string> line = connection.Receive()) return *std::move(line);
  return IoError("the daemon of {} (pid {}) has ended or does not answer; run: feedfs unmount --lazy {}",
                 mount.point, connection.peer_pid(), ShellQuote(mount.point));
}

Result<nlohmann::ordered_json> FetchReport(const MountEntry& mount) {
  FEEDFS_ASSIGN(ControlConnection connection, Ask(mount, "status"));
  FEEDFS_ASSIGN(const std::string line, ReceiveAnswer(mount, connection));
  return nlohmann::ordered_json::parse(line);
}

}  // namespace feedfs
