// Indexes one archive, or finishes doing so.
#pragma once

#include <functional>

#include "archives/archive_index.h"
#include "archives/object_stream.h"

namespace feedfs {

struct Scan {
  Fetcher& fetcher;
  StreamCount& streams;
  // How many times over the cache has room for all that is being scanned.
  uint64_t room = 0;

  ObjectRef object;
  ByteRange range;              // The archive's, in `object`.
  std::optional<uint32_t> crc;  // Of `range`, if a zip holds it.
  uint64_t most_unpacked = 0;
  // Gets how much more of a compressed tar has been unpacked, and returns false if that is too much.
  std::function<bool(uint64_t bytes)> spend;

  // Gets what has been found since its last call, every second or so and at the end.
  std::function<void(const ArchiveIndex& more)> save;
  // Gets how many more bytes of `range` have been dealt with, apart from the archives among them.
  std::function<void(uint64_t bytes)> progress;
};

// `index` is what earlier scans saved, and is completed. Damage, or a limit, is kBadArchive, in words
// that follow the archive's name.
Status ScanArchive(const Scan& scan, bool named_zip, ArchiveIndex& index);

// Likewise, readies a member of a zip to be scanned as an archive; `scan` has its stored range. If it is
// compressed, that means finding its seek points, and otherwise where its data begins.
Status OpenZipMember(const Scan& scan, const Step& member, ArchiveIndex& index);

}  // namespace feedfs
