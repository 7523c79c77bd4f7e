// Lines of text over a Unix socket, each of which may bring a descriptor.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "base/file.h"

namespace feedfs {

// One thread may send while another receives.
class LineSocket {
 public:
  LineSocket() = default;
  explicit LineSocket(Fd socket) : socket_(std::move(socket)) {}

  // False once the other end has gone. `descriptor` arrives with the first byte.
  bool Send(std::string line, int descriptor = -1) const;
  // None if the other end has gone, or the socket's timeout has passed, or if it would have to wait and may
  // not. A line that its sender did not finish is never returned.
  std::optional<std::string> Receive(bool wait = true);
  // The oldest that has arrived, or an invalid one.
  Fd TakeDescriptor();

  bool has_ended() const { return has_ended_; }
  const Fd& socket() const { return socket_; }

 private:
  Fd socket_;
  std::string received_;
  std::deque<Fd> descriptors_;
  bool has_ended_ = false;
};

}  // namespace feedfs
