#include "catalog/catalog_format.h"

#include <fmt/format.h>

#include "base/hash.h"

namespace feedfs::catalog_format {
namespace {

constexpr std::string_view kMagic = "feedfs catalog 1";
enum Kind : uint64_t { kFile = 0, kFolder = 1, kFileOfView = 2, kMember = 3 };
// Added to a kind.
constexpr uint64_t kHasContent = 4;
constexpr uint64_t kMarks = 8;  // Times Entry::marks.

Kind KindOf(const Entry& entry) {
  if (entry.is_folder) return kFolder;
  if (!entry.member.empty()) return kMember;
  return entry.origin == 0 && entry.key.empty() && entry.group == 0 && entry.rank == 0 ? kFile : kFileOfView;
}

uint32_t Checksum(EntryId id, std::string_view fields) { return static_cast<uint32_t>(HashTo64(fields, id)); }

}  // namespace

uint64_t InodeNumberOf(uint64_t parent_inode_number, std::string_view name) {
  // Never 0, which readdir takes for a deleted entry, nor the root's, nor negative as a signed number.
  return std::max(HashTo64(name, parent_inode_number) >> 1, kRootInodeNumber + 1);
}

std::string EntryKey(EntryId id) { return Encoder().Fixed64(id).bytes(); }
std::string InodeKey(uint64_t inode_number, EntryId id) {
  return Encoder().Fixed64(inode_number).Varint(id).bytes();
}
std::string LeftOutKey(LeftOut reason, uint64_t number) {
  return Encoder().Varint(static_cast<uint64_t>(reason)).Fixed64(number).bytes();
}

std::string SeekPointsName(uint64_t id) { return fmt::format("points {:016x}", id); }

std::string EncodeEntry(const Entry& entry) {
  Encoder record;
  const Kind kind = KindOf(entry);
  record.Varint(kind + (entry.content != 0 ? kHasContent : 0) + kMarks * entry.marks())
      .Varint(entry.id - entry.parent)
      .Fixed64(entry.inode_number);
  record.String(entry.name).Fixed64(entry.mtime_ns);
  if (entry.is_folder) {
    record.Fixed64(entry.size).Fixed64(entry.end).Fixed64(entry.files).Fixed64(entry.subfolders);
  } else {
    record.Varint(entry.size).String(entry.version);
    if (kind >= kFileOfView)
      record.Varint(entry.origin).String(entry.key).Varint(entry.group).Varint(entry.rank);
    if (kind == kMember) record.String(entry.member);
  }
  if (entry.content != 0) record.Fixed64(entry.content);
  return record.Fixed32(Checksum(entry.id, record.bytes())).Take();
}

std::optional<Entry> DecodeEntry(EntryId id, std::string_view record) {
  Decoder fields(record);
  Entry entry{.id = id, .end = id + 1};
  const uint64_t first = fields.Varint();
  const uint64_t kind = first % kHasContent;
  entry.is_folder = kind == kFolder;
  entry.parent = id - fields.Varint();
  entry.inode_number = fields.Fixed64();
  entry.name = fields.String();
  entry.mtime_ns = static_cast<int64_t>(fields.Fixed64());
  if (entry.is_folder) {
    entry.size = fields.Fixed64();
    entry.end = fields.Fixed64();
    entry.files = fields.Fixed64();
    entry.subfolders = fields.Fixed64();
  } else {
    entry.size = fields.Varint();
    entry.version = fields.String();
  }
  if (kind >= kFileOfView) {
    entry.origin = fields.Varint();
    entry.key = fields.String();
    entry.group = fields.Varint();
    entry.rank = fields.Varint();
  }
  if (kind == kMember) entry.member = fields.String();
  if ((first & kHasContent) != 0) entry.content = fields.Fixed64();
  const uint32_t expected = Checksum(id, record.substr(0, record.size() - fields.rest().size()));
  if (fields.Fixed32() != expected || !fields.ok() || !entry.SetMarks(first / kMarks)) return std::nullopt;
  return entry;
}

void EncodeSettings(const SourceSettings& settings, Encoder& out) {
  out.Varint(settings.size());
  for (const auto& [name, value] : settings) out.String(name).String(value);
}

SourceSettings DecodeSettings(Decoder& in) {
  SourceSettings settings;
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    const std::string name(in.String());
    settings[name] = in.String();
  }
  return settings;
}

std::string EncodeInfo(const CatalogInfo& info) {
  Encoder record;
  record.String(info.source).Fixed64(info.listed_at).Varint(info.origins.size());
  for (const Origin& origin : info.origins) {
    record.String(origin.address.name).String(origin.address.store);
    EncodeSettings(origin.address.settings, record);
    record.String(origin.root);
  }
  record.Varint(info.left_out.size());
  for (const uint64_t count : info.left_out) record.Varint(count);
  if (info.cached_size != 0) record.Varint(info.cached_size);
  return record.Take();
}

std::optional<CatalogInfo> DecodeInfo(std::string_view record) {
  Decoder fields(record);
  const auto text = [&] { return std::string(fields.String()); };
  CatalogInfo info{.source = text(), .listed_at = static_cast<WallTime>(fields.Fixed64())};
  for (uint64_t left = fields.Varint(); left > 0 && fields.ok(); --left) {
    info.origins.push_back({{text(), text(), DecodeSettings(fields)}, text()});
    MigrateSettings(info.origins.back().address.name, info.origins.back().address.settings);
  }
  const uint64_t reasons = fields.Varint();
  if (reasons > info.left_out.size()) return std::nullopt;
  for (size_t reason = 0; reason < reasons; ++reason) info.left_out[reason] = fields.Varint();
  if (!fields.rest().empty()) info.cached_size = fields.Varint();
  if (!fields.ok() || info.origins.empty()) return std::nullopt;
  return info;
}

std::string Trailer(std::string_view body) {
  const Hash128 hash = HashTo128(body);
  return Encoder().Raw(kMagic).Fixed64(hash.high).Fixed64(hash.low).bytes();
}

}  // namespace feedfs::catalog_format
