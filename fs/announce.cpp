#include "fs/announce.h"

#include <cerrno>

#include "base/coding.h"
#include "base/text.h"

namespace feedfs {

AnnounceMessage DecodeAnnouncement(std::string_view bytes) {
  Decoder in(bytes);
  const uint32_t version = in.Fixed32();
  if (version != kPathsVersion && version != kRangesVersion) return {.error = EPROTONOSUPPORT};
  AnnounceMessage message{.token = in.Fixed64()};
  std::string_view rest = in.Raw(in.Fixed32());
  if (!in.ok()) return {.error = EINVAL};
  message.rest = in.rest();
  while (!rest.empty()) {
    auto [path, after] = SplitAt(rest, '\0');
    ByteRange range;
    if (version == kRangesVersion) {
      Decoder numbers(after);
      range.begin = numbers.Fixed64();
      range.end = range.begin + numbers.Fixed64();
      if (!numbers.ok() || range.end < range.begin) return {.error = EINVAL};
      after = numbers.rest();
      if (path.empty() && !message.paths.empty()) path = message.paths.back().path;
    }
    message.paths.push_back({path, range});
    rest = after;
  }
  return message;
}

}  // namespace feedfs
