// Unpacks one compressed step, from its start or from a seek point, and checks all that can be checked.
#pragma once

#include <vector>

#include "archives/codecs/byte_stream.h"
#include "archives/codecs/frame_decoder.h"
#include "catalog/seek_points.h"

namespace feedfs {

// For one thread at a time.
class Decompressor {
 public:
  // `packed` begins at `from`, and outlives the Decompressor. The step's size may be kUnknownSize.
  Decompressor(const Step& step, ByteStream& packed, SeekPoint from = {})
      : step_(step), input_(packed), from_(std::move(from)), position_(from_.unpacked), crc_(from_.crc) {}

  // Appends seek points to `points` as it passes them. They are as close as keeps them a thirtieth of the
  // packed size, but no closer than 256 KiB of that, or 4 MiB unpacked.
  void NotePoints(std::vector<SeekPoint>& points) { points_ = &points; }

  // Fills `out`, unless the stream ends, and returns the count. The call that comes to a known size checks
  // the stream's end before it returns. kBadArchive names the packed offset.
  Result<size_t> Read(std::span<char> out);

  uint64_t memory() const { return frame_ ? frame_->memory() : 0; }
  uint64_t position() const { return position_; }
  uint64_t packed_position() const { return from_.packed + input_.consumed(); }

 private:
  Status Start();
  Status Advance(std::span<char>& out);
  Status StartNextFrame();
  Status Finish();
  bool IsPointDue() const;

  const Step step_;
  StreamCursor input_;
  const SeekPoint from_;
  std::unique_ptr<FrameDecoder> frame_;  // Null between frames.
  std::vector<SeekPoint>* points_ = nullptr;
  uint64_t position_;
  uint32_t crc_;
  bool started_ = false;
  bool ended_ = false;
};

}  // namespace feedfs
