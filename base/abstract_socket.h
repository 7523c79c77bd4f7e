// Unix sockets with no file. The kernel frees such a name when its holder ends, however that happens.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string>

#include "base/file.h"

namespace feedfs {

struct AbstractAddress {
  explicit AbstractAddress(const std::string& name);
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }

  sockaddr_un storage{.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size;
};

Fd NewUnixSocket();

// A socket that has `address`. While another has it, this waits for up to 30 s. `what` begins a failure.
Result<Fd> BindWhenFree(const AbstractAddress& address, std::string_view what);

}  // namespace feedfs
