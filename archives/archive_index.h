// What scanning one archive finds: its members as it names them, in its own order.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "catalog/member.h"
#include "catalog/seek_points.h"

namespace feedfs {

inline constexpr uint64_t kMostMembers = 100'000'000;
inline constexpr size_t kLongestLink = 4096;

struct RawMember {
  // The values are stored.
  enum class Kind { kFile, kFolder, kHardLink, kSymbolicLink, kSpecial, kUnsupported };

  // How the name is to be read. The values are stored.
  enum Naming : uint8_t {
    kLegacyEncoding = 1,  // It is a zip's, and not marked as Unicode.
    kFromUnixDisk = 2,    // It has no encoding that the zipper knew of.
    kBackslashes = 4,     // They may part folders.
  };

  std::string name;
  uint8_t naming = 0;
  Kind kind = Kind::kFile;
  int64_t mtime_ns = 0;
  Step step;           // Its offset counts from the archive's start, or from that of its unpacked stream.
  std::string detail;  // A link's target; or what an unsupported member is, as in "is encrypted".
};

// Whole, or as far as a scan has come, or what one stretch of a scan adds.
struct ArchiveIndex {
  static constexpr uint64_t kFormat = 5;

  void Append(ArchiveIndex later);
  std::string Encode() const;
  // Of stretches in their order, as far as they are sound.
  static ArchiveIndex Decode(std::span<const std::string> records);

  std::vector<RawMember> members;
  std::vector<SeekPoint> points;
  Codec codec = Codec::kStored;  // Of a tar as a whole.
  // Where a tar's scan goes on. Once complete, its unpacked size; or where a stored member's data begins.
  uint64_t position = 0;
  bool complete = false;
  bool unterminated = false;   // A tar that lacks the zeros that mark its end.
  bool is_checkpoint = false;  // It is what torch.save writes, and so stays a file.
  Status damage;               // What the latest scan failed on: kBadArchive or kTooLarge.
};

// Whether --skip-damaged covers it.
inline bool IsDamage(const Status& status) {
  return status.code() == Code::kBadArchive || status.code() == Code::kTooLarge;
}
Status TooManyMembers();
Status UnpacksTooFar();
// How much may be unpacked from an object of this size, with all that is nested in it.
uint64_t MostUnpacked(uint64_t size);

}  // namespace feedfs
