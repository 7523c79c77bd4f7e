#include "archives/scanner.h"

#include "archives/archive_names.h"
#include "archives/codecs/decompressor.h"
#include "archives/tar/tar_reader.h"
#include "archives/zip/zip_directory.h"
#include "archives/zip/zip_member.h"
#include "catalog/location.h"

namespace feedfs {
namespace {

constexpr Duration kSaveEvery = std::chrono::seconds(1);
constexpr uint64_t kSaveEveryBytes = 32 * kMiB;
// A skip costs a round trip, in which parallel requests would have brought about this much. What they bring
// is worth more if it is kept.
constexpr uint64_t kShortestSkip = 4 * kMiB;
constexpr uint64_t kShortestSkipIfKept = 16 * kMiB;

// Packed bytes must not crowd out what they unpack to, whose size is not yet known.
constexpr uint64_t kRoomToKeepPacked = 32;

bool HasSeekPoints(Codec codec) { return codec == Codec::kGzip || codec == Codec::kDeflate; }

// Unpacks a step, notes its seek points, and puts its bytes into the cache.
class UnpackedStream : public ByteStream {
 public:
  UnpackedStream(const Scan& scan, const Step& step, const SeekPoint& from)
      : scan_(scan),
        object_(Unpacked(scan.object, step, {})),
        // Without seek points, one piece that is evicted or one interruption would mean downloading it all.
        input_(scan.fetcher, scan.streams, scan.object, {step.offset + from.packed, step.stored().end},
               {.keep = scan.room >= kRoomToKeepPacked && !HasSeekPoints(step.codec),
                .crc = from.packed == 0 ? scan.crc : std::nullopt}),
        lease_(scan.fetcher.decoder_memory(), 2 * DepthOf(scan.object) + 1),
        decompressor_(step, input_, from) {
    decompressor_.NotePoints(points_);
  }

  Result<std::string_view> Next() override {
    const uint64_t offset = position();
    piece_.resize(RoundUp(offset + 1, kMaxExtentSize) - offset);
    lease_.Resize(decompressor_.memory());
    const Result<size_t> read = decompressor_.Read(piece_);
    has_failed_ = !read.ok();
    FEEDFS_ASSIGN(const size_t size, read);
    const std::string_view bytes(piece_.data(), size);
    if (!UnpackingOf(object_).step.in_zip && !scan_.spend(size)) return UnpacksTooFar();
    if (size > 0) scan_.fetcher.Supply(object_, offset, bytes);
    scan_.progress(packed_position() - std::exchange(reported_, packed_position()));
    return bytes;
  }

  bool has_failed() const { return has_failed_; }
  uint64_t position() const { return decompressor_.position(); }
  uint64_t packed_position() const { return decompressor_.packed_position(); }

  // Those not yet taken that come after all of `known`.
  std::vector<SeekPoint> TakePoints(const std::vector<SeekPoint>& known) {
    std::vector<SeekPoint> points;
    for (; taken_ < points_.size(); ++taken_) {
      const SeekPoint& point = points_[taken_];
      if (known.empty() || (point.unpacked > known.back().unpacked && point.packed > known.back().packed))
        points.push_back(point);
      if (taken_ > 0) points_[taken_ - 1].state = std::string();
    }
    return points;
  }

 private:
  const Scan& scan_;
  const ObjectRef object_;
  ObjectStream input_;
  MemoryGate::Lease lease_;
  Decompressor decompressor_;
  std::vector<SeekPoint> points_;
  size_t taken_ = 0;
  uint64_t reported_ = 0;
  bool has_failed_ = false;
  std::string piece_;
};

void Record(const Scan& scan, ArchiveIndex more, ArchiveIndex& index) {
  scan.save(more);
  index.Append(std::move(more));
}

// `unpacked` is what `stream` reads, if the tar is compressed.
Status ScanTar(const Scan& scan, ByteStream& stream, UnpackedStream* unpacked, ArchiveIndex& index) {
  ArchiveIndex more{.codec = index.codec, .position = index.position};
  TimePoint saved_at = Clock::now();
  const auto save = [&] {
    if (unpacked != nullptr) more.points = unpacked->TakePoints(index.points);
    Record(scan, std::exchange(more, {.codec = more.codec, .position = more.position}), index);
    saved_at = Clock::now();
  };
  uint64_t reported = 0;
  const auto take = [&](RawMember member, uint64_t next) {
    if (unpacked == nullptr)
      scan.progress(Excess(next - std::exchange(reported, next),
                           WithoutArchiveExtension(member.name) ? member.step.size : 0));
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
  for (uint64_t left = index.position - from.unpacked; left > 0;) {
    FEEDFS_ASSIGN(const std::string_view bytes, cursor.Peek());
    if (bytes.empty()) return DamagedAt(unpacked.packed_position(), "it ends sooner than it did before");
    const uint64_t count = std::min<uint64_t>(left, bytes.size());
    cursor.Consume(count);
    left -= count;
  }
  Status status = ScanTar(scan, cursor, &unpacked, index);
  // The codec's own complaints name it, and count packed bytes.
  if (status.code() != Code::kBadArchive || unpacked.has_failed()) return status;
  return {status.code(), "once unpacked, " + status.message()};
}

// torch.save writes a zip of one folder, with a pickle and a version in it.
bool IsCheckpoint(const std::vector<RawMember>& members) {
  if (members.empty()) return false;
  const std::string folder = members[0].name.substr(0, members[0].name.find('/') + 1);
  const auto has = [&](const char* name) {
    return std::ranges::count(members, folder + name, &RawMember::name) > 0;
  };
  return !folder.empty() && has("data.pkl") && (has("version") || has(".data/version"));
}

// Before version 1.6, it wrote pickles, the first of which holds this number.
bool BeginsAsOldCheckpoint(std::string_view start) {
  return start.starts_with('\x80') &&
         start.substr(0, 32).find("\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") != std::string_view::npos;
}

Status ScanZip(const Scan& scan, ArchiveIndex& index) {
  const auto place = [&](ByteRange range) {
    return scan.range.Intersect({scan.range.begin + range.begin, scan.range.begin + range.end});
  };
  const auto prefetch = [&](ByteRange range) {
    scan.fetcher.Prefetch(scan.object, place(range), {.priority = Priority::kReadAhead});
  };
  const auto open = [&](ByteRange range) {
    range = place(range);
    auto stream = std::make_unique<ObjectStream>(scan.fetcher, scan.streams, scan.object, range,
                                                 ObjectStream::Options());
    stream->Expect(range.end);
    return stream;
  };
  FEEDFS_ASSIGN(std::vector<RawMember> members, ReadZipDirectory(scan.range.size(), open, prefetch));
  uint64_t nested = 0;
  for (const RawMember& member : members)
    nested += WithoutArchiveExtension(member.name) ? member.step.length : 0;
  scan.progress(Excess(scan.range.size(), nested));
  const bool is_checkpoint = IsCheckpoint(members);
  Record(scan, {.members = std::move(members), .complete = true, .is_checkpoint = is_checkpoint}, index);
  return {};
}

}  // namespace

Status ScanArchive(const Scan& scan, bool named_zip, ArchiveIndex& index) {
  constexpr size_t kMagicOffset = 257;
  if (named_zip) return ScanZip(scan, index);
  if (index.position == 0) {
    std::string start;
    FEEDFS_TRY(ReadInto(start, scan.fetcher, scan.object, scan.range.Intersect({0, scan.range.begin + 512}),
                        {.priority = Priority::kReadAhead}));
    const bool plain = start.size() > kMagicOffset && start.substr(kMagicOffset).starts_with("ustar");
    if (!plain && start.starts_with("PK\3\4")) return ScanZip(scan, index);
    if (!plain && BeginsAsOldCheckpoint(start)) {
      Record(scan, {.complete = true, .is_checkpoint = true}, index);
      return {};
    }
    index.codec = plain ? Codec::kStored : CodecOfMagic(start);
  }
  if (index.codec != Codec::kStored) return ScanCompressedTar(scan, index);
  ObjectStream stream(
      scan.fetcher, scan.streams, scan.object, {scan.range.begin + index.position, scan.range.end},
      {.shortest_skip = scan.room > 0 ? kShortestSkipIfKept : kShortestSkip, .crc = scan.crc});
  return ScanTar(scan, stream, nullptr, index);
}

Status OpenZipMember(const Scan& scan, const Step& member, ArchiveIndex& index) {
  ArchiveIndex found{.complete = true};
  if (member.codec == Codec::kStored) {
    std::string header;
    FEEDFS_TRY(ReadInto(header, scan.fetcher, scan.object,
                        scan.range.Intersect({0, member.offset + kLocalHeaderSize}),
                        {.priority = Priority::kReadAhead}));
    FEEDFS_ASSIGN(found.position, SizeOfLocalHeader(header, member));
  } else {
    UnpackedStream unpacked(scan, member, {});
    while (unpacked.position() < member.size) FEEDFS_TRY(unpacked.Next().status());
    found.points = unpacked.TakePoints({});
  }
  Record(scan, std::move(found), index);
  return {};
}

}  // namespace feedfs
