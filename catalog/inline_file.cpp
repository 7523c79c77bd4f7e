#include "catalog/inline_file.h"

#include "base/compression.h"

namespace feedfs::inline_file {

std::string VersionOf(std::string_view bytes) { return "inline:" + HashTo128(bytes).ToHex(); }

std::string PieceName(std::string_view version, uint64_t offset) {
  return fmt::format("{} {}", version, offset / kPieceSize);
}

Result<std::string> Read(const Catalog& catalog, const Entry& file, ByteRange range) {
  std::string bytes;
  bytes.reserve(range.size());
  for (uint64_t offset = RoundDown(range.begin, kPieceSize); offset < range.end; offset += kPieceSize) {
    FEEDFS_ASSIGN(const std::string_view packed, catalog.Attachment(PieceName(file.version, offset)));
    const std::optional<std::string> piece = Decompress(packed, kPieceSize);
    if (!piece || piece->size() != std::min(kPieceSize, file.size - offset))
      return CorruptError("the view's own '{}' is damaged; create or import the view again", file.name);
    const ByteRange wanted = range.Intersect({offset, offset + kPieceSize});
    bytes.append(*piece, wanted.begin - offset, wanted.size());
  }
  return bytes;
}

}  // namespace feedfs::inline_file
