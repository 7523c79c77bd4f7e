#include "catalog/location.h"

#include "catalog/joined_parts.h"

namespace feedfs {

ByteRange Unpacking::Widen(ByteRange range) const {
  const auto unit_at = [&](uint64_t offset) {
    const ByteRange span = points.SpanAt(offset, step.size);
    return span.size() <= kLongestSpan ? span
                                       : span.Intersect({RoundDown(offset, kMiB), RoundUp(offset + 1, kMiB)});
  };
  return {unit_at(range.begin).begin, unit_at(range.end - 1).end};
}

ObjectRef Unpacked(ObjectRef packed, const Step& step, SeekPoints points) {
  if (step.codec == Codec::kJoined) return Joined(packed, step, std::move(points));
  ObjectRef object{packed.key, {}, step.size, packed.source};
  Encoder version;
  version.String(WithoutCommit(packed.version)).Varint(packed.derivation ? 0 : packed.size);
  version.Varint(static_cast<uint64_t>(step.codec)).Varint(step.offset).Varint(step.length);
  object.version = version.Raw(step.state).Take();
  object.derivation = std::make_shared<const Unpacking>(std::move(packed), step, std::move(points));
  return object;
}

bool IsDecodedWhole(const Step& step) {
  constexpr uint64_t kLargest = 8 * kMiB;
  return (step.in_zip || step.codec == Codec::kSnappy) && step.size <= kLargest &&
         step.length <= 2 * kLargest;
}

ObjectRef Derive(ObjectRef object, const Step& step, const FindSeekPoints& find_points) {
  return Unpacked(std::move(object), step, step.points == 0 ? SeekPoints() : find_points(step.points));
}

Location Location::Of(ObjectRef object, const Member& member, const FindSeekPoints& find_points) {
  for (const Step& step : member.steps) {
    if (&step == &member.steps.back() && (step.codec == Codec::kStored || IsDecodedWhole(step)))
      return {std::move(object), step};
    object = Derive(std::move(object), step, find_points);
  }
  return Of(std::move(object));
}

ByteRange Location::Holding(ByteRange part) const {
  if (part.empty() || step.length == 0) return {};
  if (IsDecodedWhole(step)) return Holding();
  // How much of what surrounds a zip's data comes before it, only its header tells.
  return {step.offset + part.begin, step.offset + part.end + (step.length - step.size)};
}

}  // namespace feedfs
