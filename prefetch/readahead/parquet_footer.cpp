#include "prefetch/readahead/parquet_footer.h"

#include <algorithm>

#include "base/thrift.h"

namespace feedfs {
namespace {

constexpr size_t kTrailerSize = 8;

// Field numbers in parquet.thrift.
constexpr int64_t kRowGroups = 4;
constexpr int64_t kColumns = 1;
constexpr int64_t kMetaData = 3;
constexpr int64_t kCompressedSize = 7;
constexpr int64_t kDataPageOffset = 9;
constexpr int64_t kDictionaryPageOffset = 11;

ByteRange ReadRange(Thrift& in) {
  uint64_t size = 0;
  uint64_t begin = UINT64_MAX;
  in.Struct([&](int64_t id, int type) {
    if (type != Thrift::kI64 ||
        (id != kCompressedSize && id != kDataPageOffset && id != kDictionaryPageOffset))
      return false;
    const auto value = static_cast<uint64_t>(in.Integer());
    if (id == kCompressedSize) size = value;
    // Some writers give 0 for no dictionary.
    if (id != kCompressedSize && value > 0) begin = std::min(begin, value);
    return true;
  });
  return {begin, begin + size};
}

}  // namespace

std::optional<uint64_t> ParquetFooterSize(std::string_view tail) {
  if (tail.size() < kTrailerSize || !tail.ends_with("PAR1")) return std::nullopt;
  uint64_t size = 0;
  for (size_t i = 0; i < 4; ++i)
    size |= uint64_t{static_cast<uint8_t>(tail[tail.size() - kTrailerSize + i])} << (8 * i);
  return size + kTrailerSize;
}

std::vector<ColumnChunk> ReadColumnChunks(std::string_view tail, uint64_t file_size) {
  const std::optional<uint64_t> size = ParquetFooterSize(tail);
  if (!size || *size > tail.size()) return {};
  Thrift in(tail.substr(tail.size() - *size, *size - kTrailerSize));
  std::vector<ColumnChunk> chunks;
  in.EachInField(kRowGroups, [&](uint32_t) {
    in.EachInField(kColumns, [&](uint32_t column) {
      in.Struct([&](int64_t id, int type) {
        if (id != kMetaData || type != Thrift::kStruct) return false;
        if (const ByteRange range = ReadRange(in); !range.empty()) chunks.push_back({range, column});
        return true;
      });
    });
  });
  std::ranges::sort(chunks, {}, [](const ColumnChunk& chunk) { return chunk.range.begin; });
  const auto overlap = [](const ColumnChunk& a, const ColumnChunk& b) { return a.range.end > b.range.begin; };
  const bool sound = in.ok() && !chunks.empty() && chunks.back().range.end <= file_size &&
                     std::ranges::adjacent_find(chunks, overlap) == chunks.end();
  return sound ? chunks : std::vector<ColumnChunk>();
}

}  // namespace feedfs
