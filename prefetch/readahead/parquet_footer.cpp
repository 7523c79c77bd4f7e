#include "prefetch/readahead/parquet_footer.h"

#include <algorithm>
#include <functional>

#include "base/coding.h"

namespace feedfs {
namespace {

constexpr size_t kTrailerSize = 8;
constexpr int kDeepest = 32;

enum Type : uint8_t {
  kTrue = 1,
  kFalse,
  kByte,
  kI16,
  kI32,
  kI64,
  kDouble,
  kBinary,
  kList,
  kSet,
  kMap,
  kStruct,
  kUuid
};

// After a failure, everything reads as empty.
class Thrift {
 public:
  // Returns whether it has read the field's value.
  using FieldVisitor = std::function<bool(int64_t id, int type)>;

  explicit Thrift(std::string_view bytes) : in_(bytes) {}
  bool ok() const { return ok_ && in_.ok(); }

  int64_t Integer() {
    const uint64_t zigzag = in_.Varint();
    return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
  }

  void Struct(const FieldVisitor& visit) {
    uint64_t id = 0;
    while (const uint8_t head = Byte()) {
      id = (head >> 4) != 0 ? id + (head >> 4) : Integer();
      const int type = head & 15;
      if (type > kFalse && !visit(static_cast<int64_t>(id), type)) Skip(type);
    }
  }

  // Of the list that is the field `wanted`, each struct.
  void EachInField(int64_t wanted, const std::function<void(uint32_t number)>& visit) {
    Struct([&](int64_t id, int type) {
      if (id != wanted || type != kList) return false;
      const auto [count, element] = ListHead();
      ok_ = ok_ && (element == kStruct || count == 0);
      for (uint64_t number = 0; number < count && ok(); ++number) visit(number);
      return true;
    });
  }

 private:
  uint8_t Byte() {
    const std::string_view byte = ok() ? in_.Raw(1) : "";
    return byte.empty() ? 0 : byte.front();
  }
  std::pair<uint64_t, int> ListHead() {
    const uint8_t head = Byte();
    return {(head >> 4) == 15 ? in_.Varint() : head >> 4, head & 15};
  }

  void Skip(int type) {
    ok_ = ok_ && ++depth_ < kDeepest && type >= kTrue && type <= kUuid;
    if (!ok()) return;
    if (type <= kByte || type == kDouble || type == kUuid) {
      in_.Raw(type <= kByte ? 1 : type == kDouble ? 8 : 16);
    } else if (type <= kI64) {
      in_.Varint();
    } else if (type == kBinary) {
      in_.Raw(in_.Varint());
    } else if (type == kStruct) {
      Struct([](int64_t, int) { return false; });
    } else if (type == kMap) {
      const uint64_t count = in_.Varint();
      const uint8_t types = count > 0 ? Byte() : 0;
      for (uint64_t i = 0; i < count && ok(); ++i) Skip(types >> 4), Skip(types & 15);
    } else {
      const auto [count, element] = ListHead();
      for (uint64_t i = 0; i < count && ok(); ++i) Skip(element);
    }
    --depth_;
  }

  Decoder in_;
  bool ok_ = true;
  int depth_ = 0;
};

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
    if (type != kI64 || (id != kCompressedSize && id != kDataPageOffset && id != kDictionaryPageOffset))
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
        if (id != kMetaData || type != kStruct) return false;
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
