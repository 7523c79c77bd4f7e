// Where in an object a member of an archive lies, as catalogs store it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_range.h"
#include "base/coding.h"

namespace feedfs {

// The values are stored.
enum class Codec {
  kStored,
  kDeflate,
  kGzip,
  kBzip2,
  kZstd,
  kXz,
  kLzma,
  kSnappy,
  kLz4,
  kHadoopLz4,
  kBrotli,
  kPrefixed,  // Parquet's DELTA_BYTE_ARRAY: values that begin as the one before does.
  kSparse,    // A tar's member, without its holes.
  kJoined,    // The parts of a split archive. Its seek points name those after the first.
};
std::string_view NameOf(Codec codec);

inline constexpr uint64_t kUnknownSize = uint64_t{1} << 62;

// One way from the bytes of an object, or of an earlier step, to others.
struct Step {
  static Step Slice(uint64_t offset, uint64_t size) {
    return {.offset = offset, .length = size, .size = size};
  }
  static std::optional<Step> DecodeFrom(Decoder& in);
  void EncodeTo(Encoder& out) const;

  ByteRange stored() const { return {offset, offset + length}; }
  bool is_slice() const { return codec == Codec::kStored && !in_zip; }

  Codec codec = Codec::kStored;
  // What is stored begins with a zip's local header, and may end with more than the data.
  bool in_zip = false;
  uint64_t offset = 0;
  uint64_t length = 0;
  uint64_t size = 0;    // Of the result.
  uint32_t crc = 0;     // Of the result, in a zip.
  uint64_t points = 0;  // The SeekPoints::id() of its seek points, or 0.
  // What a codec needs besides the stored bytes: where in a Snappy stream they begin, where the holes are, or
  // a hash of the parts.
  std::string state;
};

struct Member {
  static constexpr size_t kMostSteps = 32;

  // None unless each step lies within what the one before it gives.
  static std::optional<Member> Decode(std::string_view bytes);
  static uint64_t ObjectSizeOf(std::string_view bytes) { return Decoder(bytes).Varint(); }
  // The ids of those that it needs. `bytes` may be empty.
  static std::vector<uint64_t> SeekPointsOf(std::string_view bytes);
  std::string Encode() const;

  // About how much of the cache it takes.
  uint64_t CachedSize() const;

  uint64_t object_size = 0;
  // The last gives the member. Those before it are compressed, since slices add up.
  std::vector<Step> steps;
};

}  // namespace feedfs
