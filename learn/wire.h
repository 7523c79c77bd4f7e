// What feedfs and feedfs-torch say to each other over a socket. They are two processes so that libtorch, with
// its own build of the standard library and of much else, need not agree with feedfs's libraries.
//
// feedfs-torch answers each request, and its start, with kDone or kFailed. After kFailed comes a message.
//  - At the start: the device's name, a line break, and the model's kSettingsFile; or in training, the
//    number of its parameters.
//  - To a BatchHeader and its pixels: a row of floats for each image.
//  - In training, a 64-bit label for each image comes between those, and the answer is a Step.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace feedfs::wire {

// feedfs-torch's first argument. The others are the model and the device. The socket is its standard input.
inline constexpr const char* kServe = "__serve-1";
// Likewise. The others are the network, the device, the number of classes, the seed and the learning rate.
inline constexpr const char* kTrain = "__train-1";
inline constexpr const char* kSettingsFile = "feedfs.json";
inline constexpr char kDone = 'D';
inline constexpr char kFailed = 'F';

// The pixels are bytes: by image, row, column and channel.
struct alignas(int64_t) BatchHeader {
  int32_t images = 0;
  int32_t side = 0;
  int32_t channels = 0;
  std::array<float, 3> mean{};
  std::array<float, 3> deviation{};
};

struct Step {
  double loss = 0;
  int64_t correct = 0;
  double stalled_seconds = 0;  // Waiting for this batch.
};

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
