#include "archives/crc.h"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>

namespace feedfs {
namespace {

// Reads that scatter more than this are not going to cover the file.
constexpr size_t kMostStretches = 4096;

}  // namespace

uint32_t Crc32(uint32_t crc, std::string_view bytes) {
  return bytes.empty() ? crc : libdeflate_crc32(crc, bytes.data(), bytes.size());
}

void ScatteredCrc::Add(uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto next = stretches_.upper_bound(offset);
    const uint64_t known_to = next == stretches_.begin() ? 0 : std::prev(next)->second.end;
    uint64_t count = bytes.size();
    if (known_to > offset) {
      count = std::min(count, known_to - offset);
    } else {
      if (next != stretches_.end()) count = std::min(count, next->first - offset);
      AddNew(offset, bytes.substr(0, count));
    }
    offset += count;
    bytes.remove_prefix(count);
  }
}

void ScatteredCrc::AddNew(uint64_t offset, std::string_view bytes) {
  auto place = stretches_.upper_bound(offset);
  if (place != stretches_.begin() && std::prev(place)->second.end == offset) {
    --place;
  } else if (stretches_.size() < kMostStretches || offset == 0) {
    place = stretches_.emplace(offset, Stretch{offset, 0}).first;
  } else {
    return;
  }
  Stretch& stretch = place->second;
  stretch = {offset + bytes.size(), Crc32(stretch.crc, bytes)};
  if (const auto next = stretches_.extract(stretch.end)) {
    const auto size = static_cast<z_off_t>(next.mapped().end - stretch.end);
    stretch = {next.mapped().end, static_cast<uint32_t>(crc32_combine(stretch.crc, next.mapped().crc, size))};
  }
}

std::optional<uint32_t> ScatteredCrc::Of(uint64_t size) const {
  const auto first = stretches_.find(0);
  if (first == stretches_.end() || first->second.end != size) return std::nullopt;
  return first->second.crc;
}

}  // namespace feedfs
