// A Step's state is how many unpacked bytes to drop, the rest of the first element as its length and
// distance, and the borrowed bytes in the order of their use.
#include "archives/codecs/snappy.h"

#include <algorithm>
#include <cstring>

#include "archives/codecs/byte_stream.h"
#include "base/units.h"

namespace feedfs {
namespace {

using Element = SnappyMap::Element;

// Borrowed bytes lie in the catalog, so they are allowed a small share. A JPEG's tables fit.
constexpr uint64_t kAlwaysBorrowed = 64;
constexpr uint64_t kBytesPerBorrowed = 8;
constexpr uint64_t kMostBorrowed = kKiB;
constexpr uint64_t kMostDropped = 256 * kKiB;
// Three bytes copy 64.
constexpr uint64_t kGreatestRatio = 22;

// Its length is 0 if there is none.
Element TakeTag(Decoder& in) {
  const auto take = [&](size_t size) { return static_cast<uint32_t>(LittleEndian(in.Raw(size), 0, size)); };
  const uint32_t tag = take(1);
  const uint32_t number = tag >> 2;
  Element element;
  if (tag % 4 == 0) {
    element = {1 + (number < 60 ? number : take(number - 59))};
  } else if (tag % 4 == 1) {
    element = {4 + number % 8, (number / 8) << 8 | take(1)};
  } else {
    element = {1 + number, take(tag % 4 == 2 ? 2 : 4)};
  }
  return in.ok() && (tag % 4 == 0 || element.distance > 0) ? element : Element();
}

Result<std::string> Unpack(const Step& step, std::string_view stored, std::vector<Element>* elements) {
  const Status invalid = BadArchiveError("invalid data");
  const bool is_whole = step.state.empty();
  Decoder in(stored);
  Decoder state(step.state);
  const uint64_t dropped = state.Varint();
  Element element{static_cast<uint32_t>(state.Varint()), static_cast<uint32_t>(state.Varint())};
  std::string_view borrowed = state.rest();
  const uint64_t size = dropped + step.size;
  if (dropped > kMostDropped || size > kGreatestRatio * (stored.size() + 3) ||
      (is_whole && in.Varint() != size))
    return invalid;
  std::string out;
  out.reserve(size);
  for (; out.size() < size; element = {}) {
    if (element.length == 0) element = TakeTag(in);
    const uint64_t length = std::min<uint64_t>(element.length, size - out.size());
    if (length == 0 || (is_whole && length < element.length)) return invalid;
    if (elements != nullptr) {
      elements->push_back({element.length, element.distance, static_cast<uint32_t>(out.size()),
                           static_cast<uint32_t>(stored.size() - in.rest().size())});
    }
    if (element.distance == 0) {
      out += in.Raw(length);
      if (!in.ok()) return invalid;
      continue;
    }
    const uint64_t lent = std::min(length, Excess(element.distance, out.size()));
    if (lent > borrowed.size()) return invalid;
    out += borrowed.substr(0, lent);
    borrowed.remove_prefix(lent);
    // A copy that overlaps itself repeats.
    for (uint64_t left = length - lent, count = 0; left > 0; left -= count)
      out.append(out, out.size() - element.distance, count = std::min<uint64_t>(left, element.distance));
  }
  if (is_whole && !in.rest().empty()) return invalid;
  return std::move(out.erase(0, dropped));
}

}  // namespace

Result<std::string> Unsnap(const Step& step, std::string_view stored) {
  return Unpack(step, stored, nullptr);
}

Result<SnappyMap> SnappyMap::Of(const Step& step, std::string_view stored) {
  SnappyMap map;
  map.offset_ = step.offset;
  FEEDFS_ASSIGN(map.bytes_, Unpack(step, stored, &map.elements_));
  uint32_t reach = UINT32_MAX;
  for (auto element = map.elements_.rbegin(); element != map.elements_.rend(); ++element) {
    reach = std::min(reach, element->unpacked - element->distance);
    element->clean = reach == element->unpacked ? reach : 0;
  }
  for (size_t i = 1; i < map.elements_.size(); ++i)
    map.elements_[i].clean = std::max(map.elements_[i].clean, map.elements_[i - 1].clean);
  return map;
}

std::vector<Element>::const_iterator SnappyMap::ElementAt(uint64_t offset) const {
  return std::ranges::upper_bound(elements_, offset, {}, &Element::unpacked) - 1;
}

std::optional<std::string> SnappyMap::Borrow(ByteRange range, uint64_t most) const {
  std::string borrowed;
  for (auto element = ElementAt(range.begin); element != elements_.end() && element->unpacked < range.end;
       ++element) {
    const ByteRange lent =
        ByteRange{element->unpacked, element->unpacked + element->length}.Intersect(range).Intersect(
            {0, range.begin + element->distance});
    if (borrowed.size() + lent.size() > most) return std::nullopt;
    borrowed.append(bytes_, lent.begin, lent.size());
  }
  return borrowed;
}

std::optional<Step> SnappyMap::Cut(ByteRange range) const {
  const uint64_t clean = ElementAt(range.begin)->clean;
  const std::optional<std::string> borrowed =
      Borrow(range, std::min(kMostBorrowed, kAlwaysBorrowed + range.size() / kBytesPerBorrowed));
  if (!borrowed && range.begin - clean > kMostDropped) return std::nullopt;
  const uint64_t begin = borrowed ? range.begin : clean;
  const auto first = ElementAt(begin);
  const auto last = ElementAt(range.end - 1);
  const auto packed_at = [&](const Element& element, uint64_t offset) {
    return offset_ + element.packed + (element.distance == 0 ? offset - element.unpacked : 0);
  };
  const ByteRange stored{packed_at(*first, begin), packed_at(*last, range.end)};
  if (first == last && first->distance == 0) return Step::Slice(stored.begin, range.size());
  Encoder state;
  state.Varint(range.begin - begin).Varint(first->unpacked + first->length - begin).Varint(first->distance);
  // Inside one copy it needs no stored byte, but a read has to have one.
  return Step{.codec = Codec::kSnappy,
              .offset = stored.empty() ? stored.begin - 1 : stored.begin,
              .length = std::max<uint64_t>(1, stored.size()),
              .size = range.size(),
              .state = state.Raw(borrowed.value_or("")).Take()};
}

}  // namespace feedfs
