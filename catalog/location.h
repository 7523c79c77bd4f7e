// Where the bytes of a file are to be had, whether it is an object or a member of one.
#pragma once

#include <functional>

#include "backends/source.h"
#include "base/units.h"
#include "catalog/member.h"
#include "catalog/seek_points.h"

namespace feedfs {

// Seek points further apart than this do not serve for random access.
inline constexpr uint64_t kLongestSpan = 8 * kMiB;

// The one kind of Derivation: a compressed stream, unpacked.
struct Unpacking : Derivation {
  Unpacking(ObjectRef from, const Step& by, SeekPoints at)
      : packed(std::move(from)), step(by), points(std::move(at)) {}
  // To whole spans between seek points where those are short, and otherwise to whole mebibytes.
  ByteRange Widen(ByteRange range) const override;

  ObjectRef packed;
  Step step;
  SeekPoints points;
};

inline const Unpacking& UnpackingOf(const ObjectRef& object) {
  return static_cast<const Unpacking&>(*object.derivation);
}

// The object that `step`, which is not kStored, makes of `packed`.
ObjectRef Unpacked(ObjectRef packed, const Step& step, SeekPoints points);

// Whether it is a member of a zip, or a value under Snappy, that is small enough to be decoded whole before
// any of it is served. Those are cached as they are stored.
bool IsDecodedWhole(const Step& step);

// Gets the seek points that have this id.
using FindSeekPoints = std::function<SeekPoints(uint64_t id)>;
// The object that a stored `step`, which is not kStored, makes of `object`.
ObjectRef Derive(ObjectRef object, const Step& step, const FindSeekPoints& find_points);

struct Location {
  static Location Of(ObjectRef object) {
    const Step whole = Step::Slice(0, object.size);
    return {std::move(object), whole};
  }
  static Location Of(ObjectRef object, const Member& member, const FindSeekPoints& find_points);

  // The bytes of `object` that it takes to read `part` of the file.
  ByteRange Holding(ByteRange part) const;
  ByteRange Holding() const { return step.stored(); }

  ObjectRef object;
  Step step;  // A slice, a stored member of a zip, or one that is decoded whole.
};

// How many streams have to be unpacked to read `object`.
inline size_t DepthOf(const ObjectRef& object) {
  return object.derivation ? 1 + DepthOf(UnpackingOf(object).packed) : 0;
}

}  // namespace feedfs
