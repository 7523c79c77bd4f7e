#include "catalog/member.h"

#include <array>

#include "catalog/location.h"

namespace feedfs {
namespace {

constexpr std::array<std::string_view, 14> kCodecNames = {
    "stored", "deflate",          "gzip",   "bzip2", "zstd", "xz", "LZMA", "Snappy", "LZ4", "LZ4",
    "Brotli", "DELTA_BYTE_ARRAY", "sparse", "joined"};
enum Flag : uint64_t { kInZip = 1, kHasPoints = 2, kFlags = 4 };

bool HasState(Codec codec) {
  return codec == Codec::kSnappy || codec == Codec::kSparse || codec == Codec::kJoined;
}

}  // namespace

std::string_view NameOf(Codec codec) { return kCodecNames.at(static_cast<size_t>(codec)); }

void Step::EncodeTo(Encoder& out) const {
  out.Varint(static_cast<uint64_t>(codec) * kFlags + (in_zip ? kInZip : 0UL) +
             (points != 0 ? kHasPoints : 0UL));
  out.Varint(offset).Varint(length);
  if (!is_slice()) out.Varint(size);
  if (in_zip) out.Fixed32(crc);
  if (points != 0) out.Fixed64(points);
  if (HasState(codec)) out.String(state);
}

std::optional<Step> Step::DecodeFrom(Decoder& in) {
  const uint64_t kind = in.Varint();
  if (kind / kFlags >= kCodecNames.size()) return std::nullopt;
  Step step{static_cast<Codec>(kind / kFlags), (kind & kInZip) != 0, in.Varint(), in.Varint()};
  step.size = step.is_slice() ? step.length : in.Varint();
  if (step.in_zip) step.crc = in.Fixed32();
  if ((kind & kHasPoints) != 0) step.points = in.Fixed64();
  if (HasState(step.codec)) step.state = in.String();
  const bool sound = in.ok() && std::max({step.offset, step.length, step.size}) < kUnknownSize &&
                     (step.codec != Codec::kStored || step.size <= step.length);
  return sound ? std::optional(std::move(step)) : std::nullopt;
}

std::string Member::Encode() const {
  Encoder out;
  out.Varint(object_size);
  for (const Step& step : steps) step.EncodeTo(out);
  return out.Take();
}

std::optional<Member> Member::Decode(std::string_view bytes) {
  Decoder in(bytes);
  Member member{in.Varint()};
  for (uint64_t size = member.object_size; !in.rest().empty(); size = member.steps.back().size) {
    std::optional<Step> step = Step::DecodeFrom(in);
    if (!step || step->stored().end > size || member.steps.size() == kMostSteps ||
        (step->codec == Codec::kStored && !in.rest().empty()) ||
        (step->codec == Codec::kJoined && (!member.steps.empty() || step->in_zip))) {
      return std::nullopt;
    }
    member.steps.push_back(*std::move(step));
  }
  if (member.steps.empty()) return std::nullopt;
  return member;
}

std::vector<uint64_t> Member::SeekPointsOf(std::string_view bytes) {
  std::vector<uint64_t> ids;
  const Member member = Decode(bytes).value_or(Member());
  for (const Step& step : member.steps) {
    if (step.points != 0) ids.push_back(step.points);
  }
  return ids;
}

uint64_t Member::CachedSize() const {
  constexpr uint64_t kTarHeaderAndPadding = 768;
  const Step& last = steps.back();
  if (last.is_slice()) return last.size + kTarHeaderAndPadding;
  // Values under Snappy may share their stored bytes.
  return last.in_zip && IsDecodedWhole(last) ? last.length : last.size;
}

}  // namespace feedfs
