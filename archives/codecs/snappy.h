// Snappy, from the middle of a stream, which its library cannot do.
//
// A stream is literals and copies of earlier bytes. Pictures and sound are nearly all literals, so one value
// in it is a range of the stream, plus the few bytes that it copies from before its beginning. Those it
// *borrows*: they are kept in its Step. If they are too many, it begins instead where no copy reaches back,
// which compressors ensure every 64 KiB.
#pragma once

#include <optional>

#include "base/status.h"
#include "catalog/member.h"

namespace feedfs {

// `stored` is all of step.stored(): a whole stream if the step has no state, and else what Cut chose.
Result<std::string> Unsnap(const Step& step, std::string_view stored);

// A whole stream, unpacked, that knows where each byte came from.
class SnappyMap {
 public:
  static Result<SnappyMap> Of(const Step& step, std::string_view stored);

  const std::string& bytes() const { return bytes_; }
  // A step from the stream's object to `range` of bytes(), which is not empty. None if that would take
  // unpacking much else.
  std::optional<Step> Cut(ByteRange range) const;

  struct Element {
    uint32_t length = 0;
    uint32_t distance = 0;  // 0 for a literal.
    uint32_t unpacked = 0;
    uint32_t packed = 0;  // Just after its tag.
    uint32_t clean = 0;   // The last offset, up to its own, that no later copy reaches back over.
  };

 private:
  std::vector<Element>::const_iterator ElementAt(uint64_t offset) const;
  // None if that is more than `most` bytes.
  std::optional<std::string> Borrow(ByteRange range, uint64_t most) const;

  uint64_t offset_ = 0;
  std::string bytes_;
  std::vector<Element> elements_;
};

}  // namespace feedfs
