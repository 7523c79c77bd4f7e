#include "fs/announce.h"

#include <cerrno>

#include "base/coding.h"

namespace feedfs {

Status Announce(const Fd& folder, uint64_t token, std::span<const std::string> paths, Announced& outcome) {
  constexpr size_t kRoom = sizeof(AnnounceBuffer) - 16;
  const auto note_unknown = [&](uint64_t count, const std::string& first) {
    if (std::exchange(outcome.unknown, outcome.unknown + count) == 0) outcome.first_unknown = first;
  };
  while (!paths.empty()) {
    std::string body;
    size_t count = 0;
    for (; count < paths.size() && body.size() + paths[count].size() < kRoom; ++count)
      body.append(paths[count]).push_back('\0');
    if (count == 0) note_unknown(1, paths.front());
    AnnounceBuffer buffer{};
    std::ranges::copy(
        Encoder().Fixed32(kAnnounceVersion).Fixed64(token).Fixed32(body.size()).Raw(body).bytes(),
        buffer.begin());
    if (ioctl(folder.get(), kAnnounceCommand, buffer.data()) != 0)
      return ErrnoStatus(errno, "the mount did not take the order");
    Decoder reply({buffer.data(), buffer.size()});
    const uint32_t unknown = reply.Fixed32();
    if (const uint32_t first = reply.Fixed32(); unknown > 0 && first < count)
      note_unknown(unknown, paths[first]);
    paths = paths.subspan(std::max<size_t>(count, 1));
  }
  return {};
}

AnnounceMessage DecodeAnnouncement(std::string_view bytes) {
  Decoder in(bytes);
  if (in.Fixed32() != kAnnounceVersion) return {.error = EPROTONOSUPPORT};
  AnnounceMessage message{.token = in.Fixed64()};
  std::string_view rest = in.Raw(in.Fixed32());
  if (!in.ok()) return {.error = EINVAL};
  message.rest = in.rest();
  while (!rest.empty()) {
    const std::string_view path = message.paths.emplace_back(rest.substr(0, rest.find('\0')));
    rest.remove_prefix(std::min(rest.size(), path.size() + 1));
  }
  return message;
}

}  // namespace feedfs
