// The channel between commands and a mount's daemon: one request line, answered by lines of JSON.
//
// The socket is abstract and named after the mount's device, so it can be found from the mount table alone
// and leaves nothing behind. A daemon that has not mounted for itself does not know that, so it makes up a
// name, and tells it by an ioctl. Such a socket has no permissions, so each end checks who the other is: a
// daemon answers only its own user and root, and a command believes only the address's owner.
#pragma once

#include <sys/ioctl.h>
#include <sys/types.h>

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "base/clock.h"
#include "base/line_socket.h"
#include "base/mount_table.h"
#include "base/mutex.h"
#include "base/thread_pool.h"

namespace feedfs {

using ControlAddressBuffer = std::array<char, 128>;
inline constexpr unsigned kControlAddressCommand = _IOR(0xfe, 'C', ControlAddressBuffer);

// Who is asked. Each has a socket.
enum class Responder { kServer, kSupervisor };

struct ControlAddress {
  static ControlAddress Of(const MountEntry& mount) { return {mount.owner, mount.device}; }
  static ControlAddress Parse(std::string_view text);
  std::string ToText() const;
  Result<Fd> Listen(Responder responder) const;

  uid_t owner = 0;
  std::string name;
};

// Sending and receiving fail after ten seconds.
class ControlConnection : public LineSocket {
 public:
  // kNotFound if nobody listens there. `point` is for messages.
  static Result<ControlConnection> To(const ControlAddress& address, const std::string& point,
                                      Responder responder = Responder::kServer);
  // None unless one is waiting, of this user or of root.
  static std::optional<ControlConnection> Accept(const Fd& listener);

  pid_t peer_pid() const { return peer_pid_; }

 private:
  explicit ControlConnection(Fd socket);

  pid_t peer_pid_ = 0;
  uid_t peer_uid_ = static_cast<uid_t>(-1);
};

class ControlServer {
 public:
  // Called on a thread of its own for each request. It must return once Send fails.
  using Handler = std::function<void(const std::string& request, const ControlConnection& connection)>;

  // `listener` may outlast it, for a successor.
  ControlServer(Fd listener, Handler handler);
  // Ends the connections and waits for their handlers.
  ~ControlServer();
  void StopAccepting();

 private:
  void Accept();
  void Converse(ControlConnection& connection);

  const Fd listener_;
  const Fd stop_;
  const Handler handler_;
  Mutex mutex_;
  std::set<std::shared_ptr<ControlConnection>> connections_ GUARDED_BY(mutex_);
  ThreadPool handlers_{"feedfs-control", 256};
  std::thread acceptor_;
};

}  // namespace feedfs
