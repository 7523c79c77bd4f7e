#include "archives/archive_index.h"

#include <algorithm>
#include <array>

#include "base/units.h"

namespace feedfs {
namespace {

// More than deflate can achieve.
constexpr uint64_t kGreatestInflation = 1100;
constexpr uint64_t kAlwaysAllowed = kGiB;
// Their places are stored.
constexpr std::array kDamages = {Code::kOk, Code::kBadArchive, Code::kTooLarge};

std::optional<ArchiveIndex> DecodeStretch(Decoder in) {
  const auto text = [&] { return std::string(in.String()); };
  ArchiveIndex index{.codec = static_cast<Codec>(in.Varint()),
                     .position = in.Varint(),
                     .complete = in.Varint() != 0,
                     .unterminated = in.Varint() != 0,
                     .is_checkpoint = in.Varint() != 0,
                     .damage = {kDamages[in.Varint() % kDamages.size()], text()}};
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    RawMember& member =
        index.members.emplace_back(RawMember{.name = text(),
                                             .naming = static_cast<uint8_t>(in.Varint()),
                                             .kind = static_cast<RawMember::Kind>(in.Varint()),
                                             .mtime_ns = static_cast<int64_t>(in.Fixed64()),
                                             .detail = text()});
    const std::optional<Step> step = member.kind == RawMember::Kind::kFile ? Step::DecodeFrom(in) : Step();
    if (!step) return std::nullopt;
    member.step = *step;
  }
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left)
    index.points.push_back({in.Varint(), in.Varint(), in.Fixed32(), text()});
  if (!in.ok()) return std::nullopt;
  return index;
}

}  // namespace

void ArchiveIndex::Append(ArchiveIndex later) {
  std::ranges::move(later.members, std::back_inserter(members));
  std::ranges::move(later.points, std::back_inserter(points));
  later.members = std::move(members);
  later.points = std::move(points);
  *this = std::move(later);
}

std::string ArchiveIndex::Encode() const {
  Encoder out;
  out.Varint(static_cast<uint64_t>(codec))
      .Varint(position)
      .Varint(complete ? 1 : 0)
      .Varint(unterminated ? 1 : 0)
      .Varint(is_checkpoint ? 1 : 0);
  out.Varint(std::ranges::find(kDamages, damage.code()) - kDamages.begin())
      .String(damage.message())
      .Varint(members.size());
  for (const RawMember& member : members) {
    out.String(member.name)
        .Varint(member.naming)
        .Varint(static_cast<uint64_t>(member.kind))
        .Fixed64(member.mtime_ns)
        .String(member.detail);
    if (member.kind == RawMember::Kind::kFile) member.step.EncodeTo(out);
  }
  out.Varint(points.size());
  for (const SeekPoint& point : points)
    out.Varint(point.unpacked).Varint(point.packed).Fixed32(point.crc).String(point.state);
  return out.Take();
}

ArchiveIndex ArchiveIndex::Decode(std::span<const std::string> records) {
  ArchiveIndex index;
  for (const std::string& record : records) {
    std::optional<ArchiveIndex> more = DecodeStretch(Decoder(record));
    if (!more) break;
    index.Append(*std::move(more));
  }
  return index;
}

Status TooManyMembers() {
  return BadArchiveError("it has more than the limit of " + FormatCount(kMostMembers, "member"));
}

Status UnpacksTooFar() {
  return {Code::kTooLarge,
          fmt::format("it unpacks to more than the limit, which is {} and {} times the size of its object",
                      FormatSize(kAlwaysAllowed), FormatCount(kGreatestInflation))};
}

uint64_t MostUnpacked(uint64_t size) {
  return kAlwaysAllowed + kGreatestInflation * std::min(size, kUnknownSize / 2 / kGreatestInflation);
}

}  // namespace feedfs
