// What a kind of archive has to offer: to index its members, and to locate one. tar/ and zip/ do.
#pragma once

#include <functional>

#include "archives/archive_index.h"
#include "archives/object_stream.h"

namespace feedfs {

// The indexing of one archive.
struct Scan {
  // Saves `more`, and adds it to `index`.
  void Record(ArchiveIndex more, ArchiveIndex& index) const {
    save(more);
    index.Append(std::move(more));
  }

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

// Damage is kBadArchive, in words that follow the archive's name. Thread-safe.
class ArchiveFormat {
 public:
  virtual ~ArchiveFormat() = default;
  // Completes `index`, which is what earlier scans saved.
  virtual Status Index(const Scan& scan, ArchiveIndex& index) const = 0;
  // The offset in `object` at which the data of `member` begins. It may block for a header.
  virtual Result<uint64_t> Locate(Fetcher& fetcher, const ObjectRef& object, const Step& member,
                                  Priority priority) const = 0;
};

const ArchiveFormat& TarFormat();
const ArchiveFormat& ZipFormat();
inline const ArchiveFormat& FormatOf(const Step& member) { return member.in_zip ? ZipFormat() : TarFormat(); }

// Indexes an archive in the format that its name, or else its first bytes, show.
Status ScanArchive(const Scan& scan, std::string_view name, ArchiveIndex& index);
// Readies `member`, whose stored range `scan` has, to be scanned as an archive. If it is compressed, that
// means finding its seek points, and otherwise where its data begins.
Status OpenMember(const Scan& scan, const Step& member, ArchiveIndex& index);

}  // namespace feedfs
