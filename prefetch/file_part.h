// What a hint names: a file, or a range of one.
#pragma once

#include <compare>

#include "base/byte_range.h"
#include "base/units.h"
#include "prefetch/order/order.h"

namespace feedfs {

// A range is counted in pages, since the kernel reads no less, and an order may hold many millions.
struct FilePart {
  static constexpr uint64_t kPage = 4 * kKiB;
  // Of a longer range, the rest is left to the read-ahead of streams.
  static constexpr uint64_t kLongest = 32 * kMiB;

  // The whole file if `range` is empty, or begins too far in to be counted.
  static FilePart Of(EntryId file, ByteRange range) {
    const uint64_t first = range.begin / kPage;
    if (range.empty() || first > UINT32_MAX) return {static_cast<FileNumber>(file)};
    const uint64_t end = RoundUp(range.begin + std::min(range.size(), kLongest), kPage) / kPage;
    return {static_cast<FileNumber>(file), static_cast<uint32_t>(first), static_cast<uint32_t>(end - first)};
  }

  bool is_range() const { return pages > 0; }
  // It may reach past the file's end.
  ByteRange range() const { return {first_page * kPage, (uint64_t{first_page} + pages) * kPage}; }
  // A whole file overlaps only itself: it is met by an open, and a range by a read.
  bool Overlaps(FilePart other) const {
    return file == other.file && (*this == other || !range().Intersect(other.range()).empty());
  }
  // The same for ranges that begin alike.
  uint64_t start() const { return uint64_t{file} << 32 | first_page; }
  auto operator<=>(const FilePart&) const = default;

  FileNumber file = kRootEntry;
  uint32_t first_page = 0;
  uint32_t pages = 0;
};

}  // namespace feedfs
