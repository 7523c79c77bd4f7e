#include "daemon/systemd.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/text.h"

namespace feedfs {

void TellSystemdReady() {
  constexpr std::string_view kReady = "READY=1";
  const std::string name = GetEnv("NOTIFY_SOCKET");
  if (name.empty()) return;
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const size_t size = offsetof(sockaddr_un, sun_path) + name.copy(address.sun_path, sizeof address.sun_path);
  if (name[0] == '@') address.sun_path[0] = '\0';
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(socket.get(), kReady.data(), kReady.size(), MSG_NOSIGNAL, reinterpret_cast<sockaddr*>(&address),
         size);
}

}  // namespace feedfs
