#include "base/abstract_socket.h"

#include <cerrno>
#include <thread>

#include "base/clock.h"

namespace feedfs {

AbstractAddress::AbstractAddress(const std::string& name)
    : size(offsetof(sockaddr_un, sun_path) + 1 +
           name.copy(&storage.sun_path[1], sizeof storage.sun_path - 1)) {}

Fd NewUnixSocket() { return Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

Result<Fd> BindWhenFree(const AbstractAddress& address, std::string_view what) {
  Fd socket = NewUnixSocket();
  const TimePoint deadline = Clock::now() + 30s;
  while (bind(socket.get(), address.get(), address.size) != 0) {
    if (errno != EADDRINUSE || Clock::now() > deadline) return ErrnoStatus(errno, what);
    std::this_thread::sleep_for(10ms);
  }
  return socket;
}

}  // namespace feedfs
