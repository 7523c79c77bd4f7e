#include "archives/archive_format.h"

#include "archives/archive_names.h"
#include "archives/unpacked_stream.h"
#include "base/text.h"

namespace feedfs {
namespace {

// Before version 1.6, it wrote pickles, the first of which holds this number.
bool BeginsAsOldCheckpoint(std::string_view start) {
  return start.starts_with('\x80') && Has(start.substr(0, 32), "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19");
}

}  // namespace

Status ScanArchive(const Scan& scan, std::string_view name, ArchiveIndex& index) {
  constexpr size_t kMagicOffset = 257;
  constexpr uint64_t kLargestPointer = 1024;
  if (IsZipName(name) && scan.range.size() > kLargestPointer) return ZipFormat().Index(scan, index);
  if (index.position == 0) {
    std::string start;
    FEEDFS_TRY(ReadInto(start, scan.fetcher, scan.object, scan.range.Intersect({0, scan.range.begin + 512}),
                        {.priority = Priority::kReadAhead}));
    if (IsLfsPointer(start)) return BadArchiveError("it is {}", kLfsPointer);
    if (IsZipName(name)) return ZipFormat().Index(scan, index);
    const bool plain = start.size() > kMagicOffset && start.substr(kMagicOffset).starts_with("ustar");
    if (!plain && start.starts_with("PK\3\4")) return ZipFormat().Index(scan, index);
    if (!plain && BeginsAsOldCheckpoint(start)) {
      scan.Record({.complete = true, .is_checkpoint = true}, index);
      return {};
    }
    index.codec = plain ? Codec::kStored : CodecOfMagic(start);
  }
  return TarFormat().Index(scan, index);
}

Status OpenMember(const Scan& scan, const Step& member, ArchiveIndex& index) {
  ArchiveIndex found{.complete = true};
  if (member.codec == Codec::kStored) {
    FEEDFS_ASSIGN(const uint64_t data,
                  FormatOf(member).Locate(scan.fetcher, scan.object, member, Priority::kReadAhead));
    found.position = data - member.offset;
  } else {
    UnpackedStream unpacked(scan, member, {});
    while (unpacked.position() < member.size) FEEDFS_TRY(unpacked.Next().status());
    found.points = unpacked.TakePoints({});
  }
  scan.Record(std::move(found), index);
  return {};
}

}  // namespace feedfs
