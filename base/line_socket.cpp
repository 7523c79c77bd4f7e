#include "base/line_socket.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/units.h"

namespace feedfs {
namespace {

constexpr size_t kLongestLine = 64 * kMiB;

struct Message {
  Message(char* bytes, size_t size) : part{bytes, size} {}

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

bool LineSocket::Send(std::string line, int descriptor) const {
  line += '\n';
  for (size_t done = 0; done < line.size();) {
    Message message(&line[done], line.size() - done);
    cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
    *rights = {.cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    if (descriptor < 0 || done > 0) message.header.msg_controllen = 0;
    const ssize_t sent = sendmsg(socket_.get(), &message.header, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    done += std::max<ssize_t>(sent, 0);
  }
  return true;
}

std::optional<std::string> LineSocket::Receive(bool wait) {
  size_t end = received_.find('\n');
  while (end == std::string::npos) {
    std::array<char, 4 * kKiB> buffer{};
    Message message(buffer.data(), buffer.size());
    const ssize_t count =
        recvmsg(socket_.get(), &message.header, MSG_CMSG_CLOEXEC | (wait ? 0 : MSG_DONTWAIT));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && errno == EAGAIN) return std::nullopt;
    has_ended_ = count <= 0 || received_.size() > kLongestLine;
    if (has_ended_) return std::nullopt;
    int descriptor = -1;
    const cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
    if (rights != nullptr) std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    // One for which there was no room keeps its place, so that the later ones stay with their lines.
    if (rights != nullptr || (message.header.msg_flags & MSG_CTRUNC) != 0)
      descriptors_.emplace_back(descriptor);
    received_.append(buffer.data(), count);
    end = received_.find('\n', received_.size() - count);
  }
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

Fd LineSocket::TakeDescriptor() {
  if (descriptors_.empty()) return {};
  Fd oldest = std::move(descriptors_.front());
  descriptors_.pop_front();
  return oldest;
}

}  // namespace feedfs
