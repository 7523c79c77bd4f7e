#include "dataset/control_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/abstract_socket.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"

namespace feedfs {
namespace {

constexpr timeval kTimeout = {.tv_sec = 10, .tv_usec = 0};

AbstractAddress SocketOf(const ControlAddress& address, Responder responder) {
  return AbstractAddress(
      fmt::format("feedfs/{}{}", address.ToText(), responder == Responder::kServer ? "" : "/supervisor"));
}

void SetTimeouts(const Fd& socket) {
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &kTimeout, sizeof kTimeout);
}

}  // namespace

ControlAddress ControlAddress::Parse(std::string_view text) {
  const auto [owner, name] = SplitAt(text, '/');
  return {static_cast<uid_t>(ParseUnsigned(owner).value_or(0)), std::string(name)};
}

std::string ControlAddress::ToText() const { return fmt::format("{}/{}", owner, name); }

Result<Fd> ControlAddress::Listen(Responder responder) const {
  // The daemon of the last mount that had this device number may not have noticed its end yet.
  FEEDFS_ASSIGN(Fd listener, BindWhenFree(SocketOf(*this, responder), "cannot open the control socket"));
  if (listen(listener.get(), SOMAXCONN) != 0 || fcntl(listener.get(), F_SETFL, O_NONBLOCK) != 0)
    return ErrnoStatus(errno, "cannot open the control socket");
  return listener;
}

ControlConnection::ControlConnection(Fd socket) : LineSocket(std::move(socket)) {
  SetTimeouts(this->socket());
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(this->socket().get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  peer_pid_ = peer.pid;
  peer_uid_ = peer.uid;
}

Result<ControlConnection> ControlConnection::To(const ControlAddress& address, const std::string& point,
                                                Responder responder) {
  if (geteuid() != 0 && geteuid() != address.owner)
    return DeniedError("{} was mounted by user {}; run this as that user", point, address.owner);
  Fd socket = NewUnixSocket();
  SetTimeouts(socket);
  const AbstractAddress place = SocketOf(address, responder);
  if (connect(socket.get(), place.get(), place.size) != 0) {
    if (errno == ECONNREFUSED) return NotFoundError("no daemon");
    return ErrnoStatus(errno, "cannot reach the daemon of " + point);
  }
  ControlConnection connection(std::move(socket));
  if (connection.peer_uid_ != address.owner)
    return DeniedError("another user's process holds the control socket of " + point + "; mount again");
  return connection;
}

std::optional<ControlConnection> ControlConnection::Accept(const Fd& listener) {
  Fd socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket.valid() && errno != EAGAIN) std::this_thread::sleep_for(100ms);  // Out of descriptors, for now.
  ControlConnection connection(std::move(socket));
  if (connection.peer_uid_ != geteuid() && connection.peer_uid_ != 0) return std::nullopt;
  return connection;
}

ControlServer::ControlServer(Fd listener, Handler handler)
    : listener_(std::move(listener)), stop_(eventfd(0, EFD_CLOEXEC)), handler_(std::move(handler)) {
  // So that those who connect learn of this process, and not of its predecessor.
  listen(listener_.get(), SOMAXCONN);
  handlers_.KeepOneThread();
  acceptor_ = StartThread("feedfs-accept", [this] { Accept(); });
}

ControlServer::~ControlServer() {
  StopAccepting();
  const Lock lock(mutex_);
  for (const auto& connection : connections_) shutdown(connection->socket().get(), SHUT_RDWR);
}

void ControlServer::StopAccepting() {
  eventfd_write(stop_.get(), 1);
  if (acceptor_.joinable()) acceptor_.join();
}

void ControlServer::Accept() {
  std::array<pollfd, 2> events = {{{stop_.get(), POLLIN, 0}, {listener_.get(), POLLIN, 0}}};
  while (poll(events.data(), events.size(), -1) < 0 || events[0].revents == 0) {
    std::optional<ControlConnection> accepted = ControlConnection::Accept(listener_);
    if (!accepted) continue;
    const auto connection = std::make_shared<ControlConnection>(*std::move(accepted));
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
