#include "cache/shared/shared_entry.h"

#include <fmt/format.h>

#include "base/coding.h"

namespace feedfs {
namespace {

constexpr std::string_view kSharedMagic = "feedfs shared 1\n";
constexpr uint64_t kSharedHeaderSize = kSharedMagic.size() + 32;
constexpr uint64_t kSealSize = 8;

std::string HeaderOf(const SharedEntry& entry) {
  return Encoder()
      .Raw(kSharedMagic)
      .Fixed64(entry.object.high)
      .Fixed64(entry.object.low)
      .Fixed64(entry.block.begin)
      .Fixed64(entry.block.end)
      .Take();
}

// It covers the identity and the offset too, for reads that do not include the header.
std::string SealOf(const SharedEntry& entry, uint64_t offset, std::string_view piece) {
  return Encoder().Fixed64(HashTo64(piece, entry.object.low + offset) ^ entry.object.high).Take();
}

ByteRange WholePieces(const SharedEntry& entry, ByteRange part) {
  return entry.block.Intersect({RoundDown(part.begin, kPieceSize), RoundUp(part.end, kPieceSize)});
}

}  // namespace

SharedEntry SharedEntry::At(const ObjectId& object, uint64_t object_size, uint64_t offset) {
  const uint64_t begin = RoundDown(offset, kBlockSize);
  return {object, {begin, std::min(object_size, begin + kBlockSize)}};
}

// Stores spread their load by the beginning of a key, and some keep a folder for each.
std::string SharedEntry::Key() const {
  const std::string name = HashTo128(HeaderOf(*this)).ToHex();
  return fmt::format("v1/{}/{}", name.substr(0, 3), name.substr(3));
}

std::string SharedEntry::Encode(std::string_view bytes) const {
  std::string entry = HeaderOf(*this);
  entry.reserve(entry.size() + bytes.size() + (bytes.size() / kPieceSize + 1) * kSealSize);
  for (uint64_t at = 0; at < bytes.size(); at += kPieceSize) {
    const std::string_view piece = bytes.substr(at, kPieceSize);
    entry.append(piece).append(SealOf(*this, block.begin + at, piece));
  }
  return entry;
}

std::optional<ByteRange> SharedEntry::Holding(ByteRange part) const {
  const ByteRange pieces = WholePieces(*this, part);
  if (pieces.size() == block.size()) return std::nullopt;
  const auto place = [&](uint64_t offset) {
    const uint64_t inside = offset - block.begin;
    return inside == 0 ? 0
                       : kSharedHeaderSize + inside + RoundUp(inside, kPieceSize) / kPieceSize * kSealSize;
  };
  return ByteRange{place(pieces.begin), place(pieces.end)};
}

std::optional<std::string> SharedEntry::Decode(ByteRange part, std::string_view stored) const {
  const ByteRange pieces = WholePieces(*this, part);
  Decoder in(stored);
  if (pieces.begin == block.begin && in.Raw(kSharedHeaderSize) != HeaderOf(*this)) return std::nullopt;
  std::string bytes;
  bytes.reserve(part.size());
  for (uint64_t at = pieces.begin; at < pieces.end; at += kPieceSize) {
    const std::string_view piece = in.Raw(std::min(kPieceSize, pieces.end - at));
    if (in.Raw(kSealSize) != SealOf(*this, at, piece)) return std::nullopt;
    const ByteRange wanted = part.Intersect({at, at + piece.size()});
    bytes += piece.substr(wanted.begin - at, wanted.size());
  }
  return bytes;
}

}  // namespace feedfs
