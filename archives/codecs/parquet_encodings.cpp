#include "archives/codecs/parquet_encodings.h"

#include "archives/codecs/byte_stream.h"
#include "base/thrift.h"

namespace feedfs {
namespace {

constexpr unsigned kWidest = 32;

// The `index`th number of `width` bits, the lowest bit first.
uint32_t BitsAt(std::string_view bytes, unsigned width, uint64_t index) {
  const uint64_t bit = index * width;
  return (LittleEndian(bytes, bit / 8, 5) >> (bit % 8)) & ((uint64_t{1} << width) - 1);
}

// DELTA_BINARY_PACKED, of 32 bits: a first value, and then blocks of differences above their least.
std::optional<std::vector<uint32_t>> TakeDeltas(Decoder& in) {
  const uint64_t per_block = in.Varint();
  const uint64_t parts = in.Varint();
  const uint64_t count = in.Varint();
  std::vector<uint32_t> values = {static_cast<uint32_t>(Unzigzag(in.Varint()))};
  if (per_block == 0 || per_block > kMostPageValues || parts == 0 || parts > per_block ||
      per_block % (8 * parts) != 0 || count > kMostPageValues)
    return std::nullopt;
  const uint64_t per_part = per_block / parts;
  while (values.size() < count && in.ok()) {
    const auto least = static_cast<uint32_t>(Unzigzag(in.Varint()));
    for (const unsigned char width : in.Raw(parts)) {
      if (values.size() == count) break;
      if (width > kWidest) return std::nullopt;
      const std::string_view bits = in.Raw(per_part * width / 8);
      for (uint64_t i = 0; i < per_part && values.size() < count; ++i)
        values.push_back(values.back() + least + BitsAt(bits, width, i));
    }
  }
  values.resize(count);
  return in.ok() ? std::optional(std::move(values)) : std::nullopt;
}

}  // namespace

std::optional<std::vector<uint32_t>> DecodeRuns(std::string_view bytes, unsigned width, uint64_t count) {
  if (width > kWidest || count > kMostPageValues) return std::nullopt;
  std::vector<uint32_t> values;
  for (Decoder in(bytes); values.size() < count;) {
    const uint64_t head = in.Varint();
    const uint64_t length = std::min(head / 2, kMostPageValues);
    const bool is_packed = head % 2 == 1;
    const uint64_t wanted = std::min(is_packed ? 8 * length : length, count - values.size());
    // Some writers do not pad the last run.
    const std::string_view run = in.Raw(((is_packed ? wanted : 1) * width + 7) / 8);
    if (!in.ok()) return std::nullopt;
    for (uint64_t i = 0; i < wanted; ++i)
      values.push_back(is_packed ? BitsAt(run, width, i) : LittleEndian(run, 0, run.size()));
  }
  return values;
}

std::optional<std::vector<ByteRange>> DecodeLengths(std::string_view bytes) {
  Decoder in(bytes);
  const std::optional<std::vector<uint32_t>> lengths = TakeDeltas(in);
  if (!lengths) return std::nullopt;
  std::vector<ByteRange> ranges;
  uint64_t end = bytes.size() - in.rest().size();
  for (const uint32_t length : *lengths) end = ranges.emplace_back(ByteRange{end, end + length}).end;
  return end <= bytes.size() ? std::optional(std::move(ranges)) : std::nullopt;
}

std::optional<PrefixedValues> DecodePrefixed(std::string_view bytes, uint64_t most) {
  Decoder in(bytes);
  const std::optional<std::vector<uint32_t>> prefixes = TakeDeltas(in);
  const std::optional<std::vector<ByteRange>> suffixes = DecodeLengths(in.rest());
  if (!prefixes || !suffixes || prefixes->size() != suffixes->size()) return std::nullopt;
  PrefixedValues values;
  ByteRange last;
  for (size_t i = 0; i < prefixes->size(); ++i) {
    if ((*prefixes)[i] > last.size()) return std::nullopt;
    last = values.ranges.emplace_back(ByteRange{last.end, last.end + (*prefixes)[i] + (*suffixes)[i].size()});
  }
  if (last.end > most) return std::nullopt;
  values.bytes.reserve(last.end);
  for (size_t i = 0; i < prefixes->size(); ++i) {
    values.bytes.append(values.bytes, i == 0 ? 0 : values.ranges[i - 1].begin, (*prefixes)[i]);
    values.bytes += in.rest().substr((*suffixes)[i].begin, (*suffixes)[i].size());
  }
  return values;
}

}  // namespace feedfs
