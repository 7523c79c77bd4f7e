#include "dataset/running_mount.h"

#include <fcntl.h>

#include <cerrno>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"

namespace feedfs {

Result<MountEntry> FindMount(const std::string& path) {
  std::optional<MountEntry> mount = MountHolding(ResolvePath(path));
  if (mount && mount->is_feedfs()) return *std::move(mount);
  return NotFoundError(path + " is not a feedfs mount; 'feedfs status' lists those there are");
}

Result<MountEntry> FindMountAt(const std::string& point, std::string_view command) {
  FEEDFS_ASSIGN(MountEntry mount, FindMount(point));
  if (mount.point == ResolvePath(point)) return mount;
  return InvalidError("{} is inside a mount; run: feedfs {} {}", point, command, ShellQuote(mount.point));
}

std::string PathInMount(const MountEntry& mount, const std::string& path) {
  return mount.root + "/" + ResolvePath(path).substr(mount.point.size());
}

Result<ControlConnection> Reach(const MountEntry& mount, Responder responder) {
  Result<ControlConnection> connection =
      ControlConnection::To(ControlAddress::Of(mount), mount.point, responder);
  // Touching a live mount would wait for its daemon, and keep it from being unmounted meanwhile.
  const Code code = connection.status().code();
  if (code != Code::kNotFound && code != Code::kDenied) return connection;
  const Result<Fd> root = OpenFile(mount.point, O_RDONLY | O_DIRECTORY);
  if (const int error = root.status().cause().second; error == ENOTCONN || error == ECONNABORTED)
    return code == Code::kDenied ? connection.status() : StaleError(StaleMount(mount.point).message());
  if (ControlAddressBuffer told{};
      root.ok() && ioctl(root->get(), kControlAddressCommand, told.data()) == 0) {
    told.back() = '\0';
    connection = ControlConnection::To(ControlAddress::Parse(told.data()), mount.point, responder);
  }
  if (connection.status().code() != Code::kNotFound) return connection;
  return NotFoundError("the daemon of " + mount.point + " is in another container; run this there");
}

Status Ask(const MountEntry& mount, const std::string& request,
           const std::function<bool(const std::string& line, ControlConnection& connection)>& on_line) {
  constexpr int kMostSuccessors = 100;
  for (int asked = 1;; ++asked) {
    FEEDFS_ASSIGN(ControlConnection connection, Reach(mount));
    connection.Send(request);  // A failure shows as a missing answer.
    while (const std::optional<std::string> line = connection.Receive()) {
      if (!on_line(*line, connection)) return {};
    }
    if (connection.has_ended() && asked < kMostSuccessors && FindMount(mount.point).ok()) continue;
    return UnreachableError(
        "the daemon of {} (pid {}) has ended or does not answer; run: feedfs unmount --lazy {}", mount.point,
        connection.peer_pid(), ShellQuote(mount.point));
  }
}

Result<nlohmann::ordered_json> FetchReport(const MountEntry& mount) {
  nlohmann::ordered_json report;
  FEEDFS_TRY(Ask(mount, "status", [&](const std::string& line, ControlConnection&) {
    report = nlohmann::ordered_json::parse(line);
    return false;
  }));
  return report;
}

std::vector<MountEntry> HiddenMounts() {
  std::set<std::string> known;
  for (const MountEntry& mount : ReadMountTable()) known.insert(mount.device);
  std::vector<MountEntry> hidden;
  for (const std::string& id : NamesIn("/proc")) {
    const Result<std::string> name = ReadFile("/proc/" + id + "/comm", kKiB);
    if (!name.ok() || *name != "feedfs\n") continue;
    for (const MountEntry& mount : ReadMountTable(id)) {
      if (mount.is_feedfs() && mount.owner == geteuid() && known.insert(mount.device).second &&
          ControlConnection::To(ControlAddress::Of(mount), mount.point).ok())
        hidden.push_back(mount);
    }
  }
  return hidden;
}

}  // namespace feedfs
