#include "archives/rows/page_header.h"

#include <vector>

#include "archives/codecs/parquet_encodings.h"
#include "base/thrift.h"
#include "base/units.h"

namespace feedfs {
namespace {

// Its statistics may hold two whole values.
constexpr uint64_t kLargestHeader = 256 * kMiB;

// Field numbers in parquet.thrift.
constexpr int64_t kCrcField = 4;
constexpr int64_t kDataField = 5;
constexpr int64_t kDictionaryField = 7;
constexpr int64_t kDataV2Field = 8;
constexpr int64_t kIsCompressedField = 7;

// `targets` are for the fields from 1 on.
bool ReadNumber(Thrift& in, int64_t id, int type, const std::vector<uint32_t*>& targets) {
  if (type != Thrift::kI32 || id < 1 || id > std::ssize(targets) || targets[id - 1] == nullptr) return false;
  *targets[id - 1] = in.Integer();
  return true;
}

PageHeader ReadHeader(Thrift& in) {
  PageHeader page;
  const auto read_details = [&](const std::vector<uint32_t*>& targets) {
    in.Struct([&](int64_t id, int type) {
      if (id == kIsCompressedField && type == Thrift::kFalse) page.is_compressed = false;
      return ReadNumber(in, id, type, targets);
    });
    return true;
  };
  in.Struct([&](int64_t id, int type) {
    if (type != Thrift::kStruct) {
      return ReadNumber(
          in, id, type,
          {&page.type, &page.unpacked, &page.packed, id == kCrcField ? &page.crc.emplace() : nullptr});
    }
    if (id == kDataField)
      return read_details({&page.slots, &page.encoding, &page.definition, &page.repetition});
    if (id == kDictionaryField) return read_details({&page.slots, &page.encoding});
    return id == kDataV2Field &&
           read_details({&page.slots, nullptr, nullptr, &page.encoding, &page.definition, &page.repetition});
  });
  return page;
}

}  // namespace

// A header does not tell its size, so it is parsed again as more of it arrives.
Result<std::optional<PageHeader>> PageHeader::Take(StreamCursor& in) {
  for (std::string earlier; earlier.size() < kLargestHeader;) {
    FEEDFS_ASSIGN(const std::string_view more, in.Peek());
    if (more.empty()) break;
    const bool is_first = earlier.empty();
    Thrift thrift(is_first ? more : earlier.append(more));
    const PageHeader page = ReadHeader(thrift);
    if (thrift.ok()) {
      in.Consume(more.size() - thrift.rest().size());
      if (page.type > kDataV2 || std::max(page.packed, page.unpacked) > kLargestPage) break;
      return std::optional(page);
    }
    if (!thrift.rest().empty()) break;
    if (is_first) earlier = more;
    in.Consume(more.size());
  }
  return std::optional<PageHeader>();
}

}  // namespace feedfs
