// What the disk cache holds: runs of bytes of object versions, each with a checksum for every piece.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/source.h"
#include "base/byte_range.h"
#include "base/hash.h"
#include "base/units.h"

namespace feedfs {

// One version of one object in one store, whichever mount or prefix it is read through.
using ObjectId = Hash128;
ObjectId IdentifyObject(std::string_view store, const ObjectRef& object);

using SegmentId = uint64_t;

// Reading a member out of a cached archive takes whole pieces, so they are smaller than most samples.
inline constexpr uint64_t kPieceSize = 16 * kKiB;
inline constexpr uint64_t kMaxExtentSize = kMiB;

struct Extent {
  ObjectId object;
  ByteRange range;  // Within the object. It may begin anywhere.
  SegmentId segment = 0;
  uint64_t position = 0;  // Within the segment.
  // Eight bytes for each kPieceSize from range.begin. They cover the object's identity and the piece's offset
  // too, so that an index that points to the wrong place fails them.
  std::string checksums;

  // The whole pieces that hold `part`.
  ByteRange PiecesAround(ByteRange part) const;
  // Within the segment, of the object's byte at `offset`.
  uint64_t PositionOf(uint64_t offset) const { return position + (offset - range.begin); }
  size_t ChecksumsSize() const;
  void ComputeChecksums(std::string_view bytes);
  // Whether `bytes` are the whole pieces that begin at the object's offset `offset`.
  bool Matches(uint64_t offset, std::string_view bytes) const;

  // Keys sort by object and then by where the extent ends.
  static std::string KeyFor(const ObjectId& object, uint64_t end);
  std::string Key() const { return KeyFor(object, range.end); }
  std::string Value() const;
  static std::optional<Extent> Decode(std::string_view key, std::string_view value);
};

// The parts of `range` that `extents`, which are in order, do not cover.
std::vector<ByteRange> GapsBetween(const std::vector<Extent>& extents, ByteRange range);

}  // namespace feedfs
