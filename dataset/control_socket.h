// The channel between commands and a mount's daemon: one request line, answered by lines of JSON.
//
// The socket is abstract and named after the mount's device, so it can be found from the mount table alone
// and leaves nothing behind. Such a socket has no permissions, so each end checks who the other is: a daemon
// answers only its own user and root, and a command believes only the mount's owner.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "base/clock.h"
#include "base/file.h"
#include "base/mount_table.h"
#include "base/mutex.h"
#include "base/thread_pool.h"

namespace feedfs {

class ControlConnection {
 public:
  // kNotFound if no daemon serves the mount.
  static Result<ControlConnection> To(const MountEntry& mount);
  explicit ControlConnection(Fd socket);

  // False once the other end has gone.
  bool Send(const std::string& line) const;
  // None if the other end has gone, or says nothing for ten seconds.
  std::optional<std::string> Receive();

  // Waits until the other end has gone, or a minute has passed.
  void AwaitHangUp() const;

  pid_t peer_pid() const { return peer_pid_; }
  uid_t peer_uid() const { return peer_uid_; }
  const Fd& socket() const { return socket_; }

 private:
  Fd socket_;
  pid_t peer_pid_ = 0;
  uid_t peer_uid_ = static_cast<uid_t>(-1);
  std::string received_;
};

class ControlServer {
 public:
  // Called on a thread of its own for each request. It must return once Send fails.
  using Handler = std::function<void(const std::string& request, const ControlConnection& connection)>;

  static Result<std::unique_ptr<ControlServer>> Start(const MountEntry& mount, Handler handler);
  // Ends the connections and waits for their handlers.
  ~ControlServer();

 private:
  ControlServer(Fd listener, Handler handler)
      : listener_(std::move(listener)), handler_(std::move(handler)) {}
  void Accept();
  void Converse(ControlConnection& connection);

  const Fd listener_;
  const Handler handler_;
  Mutex mutex_;
  std::set<std::shared_ptr<ControlConnection>> connections_ GUARDED_BY(mutex_);
  ThreadPool handlers_{"feedfs-control", 256};
  std::thread acceptor_;
};

}  // namespace feedfs
