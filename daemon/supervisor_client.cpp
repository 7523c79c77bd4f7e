#include "daemon/supervisor_client.h"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/process.h"
#include "base/text.h"
#include "dataset/running_mount.h"

namespace feedfs {
namespace {

// Returns the last report.
Result<std::string> AskSupervisor(const MountEntry& mount, const std::string& request, int descriptor) {
  Result<ControlConnection> connection = Reach(mount, Responder::kSupervisor);
  if (connection.status().code() == Code::kNotFound && Reach(mount).ok())
    return IoError(
        "{} has no supervisor, which was killed or is newer than its feedfs; unmount it, and mount again",
        mount.point);
  FEEDFS_TRY(connection.status());
  connection->Send(request, descriptor);
  for (std::string report; !connection->has_ended();) {
    const std::string line = connection->Receive().value_or("");
    const auto [verb, rest] = SplitAt(line, ' ');
    if (verb == "done") return report;
    if (verb == "failed")
      return IoError("cannot {} {}: {}", SplitAt(request, ' ').first, mount.point, FromHex(rest));
    if (verb == "report") report = rest;
  }
  return IoError("{} has ended meanwhile; its log tells why", mount.point);
}

}  // namespace

Status RestartMount(const MountEntry& mount) {
  return AskSupervisor(mount, "restart " + Hex(OwnProgram()), -1).status();
}

Result<nlohmann::ordered_json> RefreshMount(const MountEntry& mount) {
  FEEDFS_ASSIGN(const std::string report, AskSupervisor(mount, "refresh", STDERR_FILENO));
  return nlohmann::ordered_json::parse(report);
}

}  // namespace feedfs
