// A tar is indexed by going through all of it, in stretches that are saved as it goes. A member is a slice.
#include "archives/archive_names.h"
#include "archives/tar/tar_reader.h"
#include "archives/unpacked_stream.h"

namespace feedfs {
namespace {

constexpr Duration kSaveEvery = 1s;
constexpr uint64_t kSaveEveryBytes = 32 * kMiB;
// A skip costs a round trip, in which parallel requests would have brought about this much. What they bring
// is worth more if it is kept.
constexpr uint64_t kShortestSkip = 4 * kMiB;
constexpr uint64_t kShortestSkipIfKept = 16 * kMiB;

// `unpacked` is what `stream` reads, if the tar is compressed.
Status ScanTar(const Scan& scan, ByteStream& stream, UnpackedStream* unpacked, ArchiveIndex& index) {
  ArchiveIndex more{.codec = index.codec, .position = index.position};
  TimePoint saved_at = Clock::now();
  const auto save = [&] {
    if (unpacked != nullptr) more.points = unpacked->TakePoints(index.points);
    scan.Record(std::exchange(more, {.codec = more.codec, .position = more.position}), index);
    saved_at = Clock::now();
  };
  uint64_t reported = 0;
  const auto take = [&](RawMember member, uint64_t next) {
    if (unpacked == nullptr)
      scan.progress(Excess(next - std::exchange(reported, next),
                           WithoutArchiveExtension(member.name) ? member.step.length : 0));
    if (index.members.size() + more.members.size() == kMostMembers) return TooManyMembers();
    more.members.push_back(std::move(member));
    more.position = next;
    // A CRC cannot be taken up in the middle.
    if (!scan.crc && (next - index.position > kSaveEveryBytes || Clock::now() - saved_at > kSaveEvery))
      save();
    return Status();
  };
  const TarBounds bounds = unpacked != nullptr
                               ? TarBounds{.start = index.position, .most_unpacked = scan.most_unpacked}
                               : TarBounds{.start = index.position, .size = scan.range.size()};
  const Result<bool> terminated = ReadTar(stream, bounds, take);
  more.complete = terminated.ok();
  more.unterminated = terminated.ok() && !*terminated;
  if (more.complete && unpacked != nullptr) more.position = unpacked->position();
  if (more.complete || (!scan.crc && !more.members.empty())) save();
  return terminated.status();
}

Status ScanCompressedTar(const Scan& scan, ArchiveIndex& index) {
  const Step step{index.codec, false, scan.range.begin, scan.range.size(), kUnknownSize};
  const SeekPoint from = SeekPoints::Of(index.points).Before(index.position);
  UnpackedStream unpacked(scan, step, from);
  StreamCursor cursor(unpacked);
  FEEDFS_TRY(cursor.Pass(index.position - from.unpacked));
  if (unpacked.position() < index.position)
    return DamagedAt(unpacked.packed_position(), "it ends sooner than it did before");
  Status status = ScanTar(scan, cursor, &unpacked, index);
  // The codec's own complaints name it, and count packed bytes.
  if (status.code() != Code::kBadArchive || unpacked.has_failed()) return status;
  return status.Wrap("once unpacked, ");
}

class Tar : public ArchiveFormat {
  Status Index(const Scan& scan, ArchiveIndex& index) const override {
    if (index.codec != Codec::kStored) return ScanCompressedTar(scan, index);
    ObjectStream stream(
        scan.fetcher, scan.streams, scan.object, {scan.range.begin + index.position, scan.range.end},
        {.shortest_skip = scan.room > 0 ? kShortestSkipIfKept : kShortestSkip, .crc = scan.crc});
    return ScanTar(scan, stream, nullptr, index);
  }
  Result<uint64_t> Locate(Fetcher&, const ObjectRef&, const Step& member, Priority) const override {
    return member.offset;
  }
};

}  // namespace

const ArchiveFormat& TarFormat() {
  static const Tar format;
  return format;
}

}  // namespace feedfs
