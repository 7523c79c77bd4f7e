// Unpacks a step while it is scanned, notes its seek points, and puts its bytes into the cache.
#pragma once

#include "archives/archive_format.h"
#include "archives/codecs/decompressor.h"
#include "catalog/location.h"

namespace feedfs {

class UnpackedStream : public ByteStream {
 public:
  UnpackedStream(const Scan& scan, const Step& step, const SeekPoint& from)
      : scan_(scan),
        object_(Unpacked(scan.object, step, {})),
        // Without seek points, one piece that is evicted or one interruption would mean downloading it all.
        input_(scan.fetcher, scan.streams, scan.object, {step.offset + from.packed, step.stored().end},
               {.keep = scan.room >= kRoomToKeepPacked && step.codec != Codec::kGzip &&
                        step.codec != Codec::kDeflate,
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
  // Packed bytes must not crowd out what they unpack to, whose size is not yet known.
  static constexpr uint64_t kRoomToKeepPacked = 32;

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

}  // namespace feedfs
