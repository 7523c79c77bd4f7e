// The places in a compressed stream where unpacking can begin.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/byte_range.h"

namespace feedfs {

// The default is the stream's start.
struct SeekPoint {
  uint64_t unpacked = 0;
  uint64_t packed = 0;  // From the step's offset.
  uint32_t crc = 0;     // In a zip, of all that comes before.
  std::string state;    // The codec's. Empty between frames.
};

// A sorted table of them, searched where it lies. Cheap to copy.
class SeekPoints {
 public:
  SeekPoints() = default;
  // Borrows `bytes`, which `owner` may keep alive.
  explicit SeekPoints(std::string_view bytes, std::shared_ptr<const void> owner = nullptr)
      : bytes_(bytes), owner_(std::move(owner)) {}
  static SeekPoints Owning(std::string bytes);
  static SeekPoints Of(std::span<const SeekPoint> points);

  std::string_view bytes() const { return bytes_; }
  // A hash of the bytes, or 0 if there are no points.
  uint64_t id() const;
  bool IsSound() const;

  // The last at or before `offset`.
  SeekPoint Before(uint64_t offset) const;
  // From there to the next, or else to `size`.
  ByteRange SpanAt(uint64_t offset, uint64_t size) const;
  // How much of the `length` packed bytes it takes to unpack up to `end`.
  uint64_t PackedEnd(uint64_t end, uint64_t length) const;

 private:
  struct Row;
  uint64_t count() const;
  Row At(uint64_t number) const;
  uint64_t CountUpTo(uint64_t offset) const;

  std::string_view bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace feedfs
