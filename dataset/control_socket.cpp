#include "dataset/control_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/abstract_socket.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr size_t kMaxLineSize = 16 * kMiB;
constexpr timeval kTimeout = {.tv_sec = 10, .tv_usec = 0};

AbstractAddress AddressOf(const MountEntry& mount) {
  return AbstractAddress(fmt::format("feedfs/{}/{}", mount.owner, mount.device));
}

void SetTimeouts(const Fd& socket) {
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &kTimeout, sizeof kTimeout);
}

}  // namespace

ControlConnection::ControlConnection(Fd socket) : socket_(std::move(socket)) {
  SetTimeouts(socket_);
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  peer_pid_ = peer.pid;
  peer_uid_ = peer.uid;
}

Result<ControlConnection> ControlConnection::To(const MountEntry& mount) {
  if (geteuid() != 0 && geteuid() != mount.owner)
    return DeniedError("{} was mounted by user {}; run this as that user", mount.point, mount.owner);
  Fd socket = NewUnixSocket();
  SetTimeouts(socket);
  const AbstractAddress address = AddressOf(mount);
  if (connect(socket.get(), address.get(), address.size) != 0) {
    if (errno == ECONNREFUSED) return NotFoundError("no daemon");
    return ErrnoStatus(errno, "cannot reach the daemon of " + mount.point);
  }
  ControlConnection connection(std::move(socket));
  if (connection.peer_uid() != mount.owner)
    return DeniedError("another user's process holds the control socket of " + mount.point + "; mount again");
  return connection;
}

bool ControlConnection::Send(const std::string& line) const {
  const std::string whole = line + "\n";
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t sent = send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

std::optional<std::string> ControlConnection::Receive() {
  while (!Has(received_, '\n')) {
    std::array<char, 16 * kKiB> buffer{};
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0 || received_.size() > kMaxLineSize) return std::nullopt;
    received_.append(buffer.data(), count);
  }
  std::string line = received_.substr(0, received_.find('\n'));
  received_.erase(0, line.size() + 1);
  return line;
}

void ControlConnection::AwaitHangUp() const {
  pollfd other{socket_.get(), POLLRDHUP, 0};
  TEMP_FAILURE_RETRY(poll(&other, 1, 60'000));
}

Result<std::unique_ptr<ControlServer>> ControlServer::Start(const MountEntry& mount, Handler handler) {
  // The daemon of the last mount that had this device number may not have noticed its end yet.
  FEEDFS_ASSIGN(Fd listener, BindWhenFree(AddressOf(mount), "cannot open the control socket"));
  if (listen(listener.get(), SOMAXCONN) != 0) return ErrnoStatus(errno, "cannot open the control socket");
  std::unique_ptr<ControlServer> server(new ControlServer(std::move(listener), std::move(handler)));
  server->handlers_.KeepOneThread();
  server->acceptor_ = StartThread("feedfs-accept", [raw = server.get()] { raw->Accept(); });
  return server;
}

ControlServer::~ControlServer() {
  shutdown(listener_.get(), SHUT_RDWR);
  if (acceptor_.joinable()) acceptor_.join();
  const Lock lock(mutex_);
  for (const auto& connection : connections_) shutdown(connection->socket().get(), SHUT_RDWR);
}

void ControlServer::Accept() {
  while (true) {
    Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket.valid()) {
      if (errno == EINVAL) return;         // Shut down.
      std::this_thread::sleep_for(100ms);  // Out of descriptors, for now.
      continue;
    }
    const auto connection = std::make_shared<ControlConnection>(std::move(socket));
    if (connection->peer_uid() != geteuid() && connection->peer_uid() != 0) continue;
    const Lock lock(mutex_);
    connections_.insert(connection);
    handlers_.Submit([this, connection] {
      Converse(*connection);
      const Lock erasing(mutex_);
      connections_.erase(connection);
    });
  }
}

void ControlServer::Converse(ControlConnection& connection) {
  try {
    if (const std::optional<std::string> request = connection.Receive()) handler_(*request, connection);
  } catch (const std::exception& error) {
    LogError(std::string("a control request failed: ") + error.what());
  }
}

}  // namespace feedfs
