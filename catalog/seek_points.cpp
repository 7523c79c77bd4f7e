// The bytes are a count, a row of fixed size for each point, and then the states.
#include "catalog/seek_points.h"

#include "base/coding.h"
#include "base/hash.h"

namespace feedfs {
namespace {

constexpr uint64_t kCountSize = 8;
constexpr uint64_t kRowSize = 28;

}  // namespace

struct SeekPoints::Row {
  uint64_t unpacked;
  uint64_t packed;
  uint32_t crc;
  uint64_t state_offset;  // Of a string, among the states.
};

SeekPoints SeekPoints::Owning(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return SeekPoints(*owner, owner);
}

SeekPoints SeekPoints::Of(std::span<const SeekPoint> points) {
  if (points.empty()) return {};
  Encoder rows;
  Encoder states;
  rows.Fixed64(points.size());
  for (const SeekPoint& point : points) {
    rows.Fixed64(point.unpacked).Fixed64(point.packed).Fixed32(point.crc).Fixed64(states.bytes().size());
    states.String(point.state);
  }
  return Owning(rows.Raw(states.bytes()).Take());
}

uint64_t SeekPoints::id() const { return bytes_.empty() ? 0 : std::max<uint64_t>(1, HashTo64(bytes_)); }

uint64_t SeekPoints::count() const {
  return bytes_.size() < kCountSize
             ? 0
             : std::min(Decoder(bytes_).Fixed64(), (bytes_.size() - kCountSize) / kRowSize);
}

SeekPoints::Row SeekPoints::At(uint64_t number) const {
  Decoder in(bytes_.substr(kCountSize + number * kRowSize));
  return {in.Fixed64(), in.Fixed64(), in.Fixed32(), in.Fixed64()};
}

bool SeekPoints::IsSound() const {
  Row last{};
  for (uint64_t number = 0; number < count(); ++number) {
    const Row row = At(number);
    if (row.unpacked <= last.unpacked || row.packed <= last.packed) return false;
    last = row;
  }
  return count() > 0;
}

uint64_t SeekPoints::CountUpTo(uint64_t offset) const {
  uint64_t low = 0;
  for (uint64_t high = count(); low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    At(middle).unpacked <= offset ? low = middle + 1 : high = middle;
  }
  return low;
}

SeekPoint SeekPoints::Before(uint64_t offset) const {
  const uint64_t passed = CountUpTo(offset);
  if (passed == 0) return {};
  const Row row = At(passed - 1);
  Decoder states(bytes_.substr(kCountSize + count() * kRowSize));
  states.Raw(row.state_offset);
  return {row.unpacked, row.packed, row.crc, std::string(states.String())};
}

ByteRange SeekPoints::SpanAt(uint64_t offset, uint64_t size) const {
  const uint64_t passed = CountUpTo(offset);
  return {passed == 0 ? 0 : At(passed - 1).unpacked,
          passed == count() ? size : std::min(size, At(passed).unpacked)};
}

uint64_t SeekPoints::PackedEnd(uint64_t end, uint64_t length) const {
  const uint64_t passed = CountUpTo(end - 1);
  return passed == count() ? length : std::min(length, At(passed).packed);
}

}  // namespace feedfs
