// A file that no store has, such as a view's own annotations. The catalog holds its bytes as attachments, in
// compressed pieces, under a version that is their hash.
#pragma once

#include <string>
#include <string_view>

#include "catalog/catalog.h"

namespace feedfs::inline_file {

inline constexpr uint64_t kPieceSize = 256 * kKiB;
inline constexpr uint64_t kLargest = 4 * kGiB;

std::string VersionOf(std::string_view bytes);
// Of the piece that begins at `offset`.
std::string PieceName(std::string_view version, uint64_t offset);
// `range` lies within the file.
Result<std::string> Read(const Catalog& catalog, const Entry& file, ByteRange range);

}  // namespace feedfs::inline_file
