#include "cache/disk/extent.h"

#include "base/coding.h"

namespace feedfs {
namespace {

constexpr size_t kChecksumSize = 8;

std::string ChecksumPieces(const ObjectId& object, uint64_t offset, std::string_view bytes) {
  Encoder checksums;
  for (uint64_t at = 0; at < bytes.size(); at += kPieceSize)
    checksums.Fixed64(HashTo64(bytes.substr(at, kPieceSize), object.low + offset + at));
  return checksums.bytes();
}

}  // namespace

ObjectId IdentifyObject(std::string_view store, const ObjectRef& object) {
  // An unpacked stream is cached before its size is known.
  const uint64_t size = object.derivation ? 0 : object.size;
  thread_local Encoder name;
  name.Clear();
  return HashTo128(
      name.String(store).String(object.key).String(WithoutCommit(object.version)).Varint(size).bytes());
}

ByteRange Extent::PiecesAround(ByteRange part) const {
  return range.Intersect({range.begin + RoundDown(part.begin - range.begin, kPieceSize),
                          range.begin + RoundUp(part.end - range.begin, kPieceSize)});
}

size_t Extent::ChecksumsSize() const {
  return RoundUp(range.size(), kPieceSize) / kPieceSize * kChecksumSize;
}

void Extent::ComputeChecksums(std::string_view bytes) {
  checksums = ChecksumPieces(object, range.begin, bytes);
}

bool Extent::Matches(uint64_t offset, std::string_view bytes) const {
  const size_t first = (offset - range.begin) / kPieceSize * kChecksumSize;
  return std::string_view(checksums).substr(first).starts_with(ChecksumPieces(object, offset, bytes));
}

std::string Extent::KeyFor(const ObjectId& object, uint64_t end) {
  return Encoder().Fixed64(object.high).Fixed64(object.low).Fixed64(end).bytes();
}

std::string Extent::Value() const {
  return Encoder().Varint(range.size()).Fixed64(segment).Varint(position).Raw(checksums).bytes();
}

std::optional<Extent> Extent::Decode(std::string_view key, std::string_view value) {
  Decoder keys(key);
  Decoder values(value);
  Extent extent;
  extent.object = {keys.Fixed64(), keys.Fixed64()};
  const uint64_t end = keys.Fixed64();
  const uint64_t size = values.Varint();
  extent.range = {end - size, end};
  extent.segment = values.Fixed64();
  extent.position = values.Varint();
  const bool sound = keys.ok() && values.ok() && size > 0 && size <= std::min(end, kMaxExtentSize) &&
                     values.rest().size() == extent.ChecksumsSize();
  if (!sound) return std::nullopt;
  extent.checksums = values.rest();
  return extent;
}

std::vector<ByteRange> GapsBetween(const std::vector<Extent>& extents, ByteRange range) {
  std::vector<ByteRange> gaps;
  for (const Extent& extent : extents) {
    if (const ByteRange gap = range.Intersect({range.begin, extent.range.begin}); !gap.empty())
      gaps.push_back(gap);
    range.begin = std::max(range.begin, extent.range.end);
  }
  if (!range.empty()) gaps.push_back(range);
  return gaps;
}

}  // namespace feedfs
