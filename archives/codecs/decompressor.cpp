#include "archives/codecs/decompressor.h"

#include "archives/zip/zip_member.h"
#include "base/hash.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr uint64_t kPackedSpacing = 256 * kKiB;
constexpr uint64_t kUnpackedSpacing = 4 * kMiB;
constexpr uint64_t kPackedPerStateByte = 32;

}  // namespace

Status Decompressor::Start() {
  if (step_.in_zip && from_.packed == 0) {
    FEEDFS_ASSIGN(const std::string_view header, input_.Take(kLocalHeaderSize));
    FEEDFS_ASSIGN(const uint64_t size, SizeOfLocalHeader(header, step_));
    FEEDFS_TRY(input_.Take(size - kLocalHeaderSize).status());
  }
  FEEDFS_ASSIGN(frame_, FrameDecoder::Create(step_, from_.state));
  return {};
}

bool Decompressor::IsPointDue() const {
  if (points_ == nullptr) return false;
  const SeekPoint& last = points_->empty() ? from_ : points_->back();
  const uint64_t packed = Excess(packed_position(), last.packed);
  const uint64_t unpacked = Excess(position_, last.unpacked);
  return unpacked > 0 && packed > kPackedPerStateByte * last.state.size() &&
         (packed >= kPackedSpacing || unpacked >= kUnpackedSpacing);
}

Status Decompressor::StartNextFrame() {
  // No frame begins with these. Tapes and xz pad with zeros, and a script that sends a file may end its line.
  constexpr std::string_view kPadding("\0\r\n", 3);
  for (bool padding = true; padding;) {
    FEEDFS_ASSIGN(const std::string_view next, input_.Peek());
    ended_ = next.empty() || step_.codec == Codec::kDeflate || step_.codec == Codec::kLzma;
    if (ended_) return {};
    const size_t zeros = std::min(next.find_first_not_of(kPadding), next.size());
    padding = zeros == next.size();
    const bool foreign = !padding && step_.codec == Codec::kGzip && next[zeros] != '\x1f';
    input_.Consume(zeros);
    if (foreign) return DamagedAt(packed_position(), "something else follows its gzip data");
  }
  if (IsPointDue()) points_->push_back({position_, packed_position(), crc_});
  FEEDFS_ASSIGN(frame_, FrameDecoder::Create(step_, ""));
  return {};
}

Status Decompressor::Advance(std::span<char>& out) {
  if (!frame_) return StartNextFrame();
  FEEDFS_ASSIGN(const std::string_view given, input_.Peek());
  std::string_view in = given;
  const std::span<char> room = out;
  const Result<FrameDecoder::Event> event = frame_->Run(in, out);
  input_.Consume(given.size() - in.size());
  if (!event.ok())
    return DamagedAt(packed_position(), fmt::format("{}: {}", NameOf(step_.codec), event.status().message()));
  const size_t made = room.size() - out.size();
  position_ += made;
  if (step_.in_zip) crc_ = Crc32(crc_, {room.data(), made});

  if (*event == FrameDecoder::Event::kFrameEnd) {
    frame_.reset();
  } else if (*event == FrameDecoder::Event::kBlockEnd) {
    if (auto state = IsPointDue() ? frame_->SaveState(in) : std::nullopt)
      points_->push_back({position_, packed_position(), crc_, *std::move(state)});
  } else if (made == 0 && in.size() == given.size()) {
    return BadArchiveError("it is cut short at offset {}, in the midst of its {} data", packed_position(),
                           NameOf(step_.codec));
  }
  return {};
}

Status Decompressor::Finish() {
  // LZMA need not mark its end.
  while (frame_ && step_.codec != Codec::kLzma) {
    char extra = 0;
    std::span<char> out(&extra, 1);
    FEEDFS_TRY(Advance(out));
    if (out.empty())
      return DamagedAt(packed_position(), fmt::format("it unpacks to more than its {} bytes", step_.size));
  }
  ended_ = true;
  return step_.in_zip ? CheckCrc(crc_, step_) : Status();
}

Result<size_t> Decompressor::Read(std::span<char> out) {
  if (!std::exchange(started_, true)) FEEDFS_TRY(Start());
  const uint64_t begin = position_;
  out = out.first(std::min<uint64_t>(out.size(), Excess(step_.size, position_)));
  while (!out.empty() && !ended_) FEEDFS_TRY(Advance(out));
  if (position_ == step_.size) {
    FEEDFS_TRY(Finish());
  } else if (ended_ && step_.size != kUnknownSize) {
    return DamagedAt(packed_position(),
                     fmt::format("it unpacks to {} bytes, and not {}", position_, step_.size));
  }
  return position_ - begin;
}

}  // namespace feedfs
