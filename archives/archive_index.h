// What scanning one archive finds: its members as it names them, in its own order.
#pragma once

#include <string>
#include <vector>

#include "archives/member.h"
#include "archives/seek_points.h"
#include "base/status.h"

namespace feedfs {

inline constexpr uint64_t kMostMembers = 100'000'000;
inline constexpr size_t kLongestLink = 4096;

struct RawMember {
  // The values are stored.
  enum class Kind { kFile, kFolder, kHardLink, kSymbolicLink, kSpecial, kUnsupported };

  std::string name;
  Kind kind = Kind::kFile;
  int64_t mtime_ns = 0;
  Step step;           // Its offset counts from the archive's start, or from that of its unpacked stream.
  std::string detail;  // A link's target; or what an unsupported member is, as in "is encrypted".
};

// Whole, or as far as a scan has come, or what one stretch of a scan adds.
struct ArchiveIndex {
  void Append(ArchiveIndex later);
  void EncodeTo(Encoder& out) const;
  static std::optional<ArchiveIndex> DecodeFrom(Decoder& in);

  std::vector<RawMember> members;
  std::vector<SeekPoint> points;
  Codec codec = Codec::kStored;  // Of a tar as a whole.
  // Where a tar's scan goes on. Once complete, its unpacked size; or where a stored member's data begins.
  uint64_t position = 0;
  bool complete = false;
  bool unterminated = false;  // A tar that lacks the zeros that mark its end, or has too many.
  std::string damage;         // What the latest scan failed on.
};

Status TooManyMembers();
Status UnpacksTooFar();
// How much may be unpacked from an object of this size, with all that is nested in it.
uint64_t MostUnpacked(uint64_t size);

}  // namespace feedfs
