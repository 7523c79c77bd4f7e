// Messages between feedfs and a helper program, over the socket that is the helper's standard input. A helper
// is a process of its own so that its library is optional, and need not agree with feedfs's libraries.
#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace feedfs::wire {

// The first byte of an answer. After the last two comes a message.
inline constexpr char kDone = 'D';
inline constexpr char kFailed = 'F';
inline constexpr char kUnusable = 'U';  // It can do nothing at all, as when its library is missing.

// One message, in two parts.
inline bool Send(int socket, std::string_view head, std::string_view body) {
  const uint64_t size = head.size() + body.size();
  for (std::string_view rest :
       {std::string_view(reinterpret_cast<const char*>(&size), sizeof size), head, body}) {
    while (!rest.empty()) {
      const ssize_t sent = send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) return false;
      rest.remove_prefix(sent < 0 ? 0 : sent);
    }
  }
  return true;
}

inline bool ReceiveAll(int socket, char* buffer, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = recv(socket, buffer + done, size - done, MSG_WAITALL);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    done += count < 0 ? 0 : count;
  }
  return true;
}

// None once the other has gone.
inline std::optional<std::string> Receive(int socket) {
  uint64_t size = 0;
  if (!ReceiveAll(socket, reinterpret_cast<char*>(&size), sizeof size)) return std::nullopt;
  std::string message(size, '\0');
  if (size == 0 || !ReceiveAll(socket, message.data(), size)) return std::nullopt;
  return message;
}

}  // namespace feedfs::wire
