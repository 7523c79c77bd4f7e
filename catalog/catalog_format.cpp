#include "catalog/catalog_format.h"

#include "base/coding.h"
#include "base/hash.h"

namespace feedfs::catalog_format {
namespace {

constexpr std::string_view kMagic = "feedfs catalog 1";
enum Kind : uint64_t { kFile = 0, kFolder = 1 };

uint32_t Checksum(EntryId id, std::string_view fields) { return static_cast<uint32_t>(HashTo64(fields, id)); }

}  // namespace

uint64_t SerialOf(uint64_t parent_serial, std::string_view name) {
  // Never 0, which readdir takes for a deleted entry, nor the root's, nor negative as a signed number.
  return std::max(HashTo64(name, parent_serial) >> 1, kRootSerial + 1);
}

std::string EntryKey(EntryId id) { return Encoder().Fixed64(id).bytes(); }
std::string SerialKey(uint64_t serial, EntryId id) { return Encoder().Fixed64(serial).Varint(id).bytes(); }
std::string LeftOutKey(LeftOut reason, uint64_t number) {
  return Encoder().Varint(static_cast<uint64_t>(reason)).Fixed64(number).bytes();
}

std::string EncodeEntry(const Entry& entry) {
  Encoder record;
  record.Varint(entry.is_folder ? kFolder : kFile).Varint(entry.id - entry.parent).Fixed64(entry.serial);
  record.String(entry.name).Fixed64(entry.mtime_ns);
  if (entry.is_folder) {
    record.Fixed64(entry.size).Fixed64(entry.end).Fixed64(entry.files).Fixed64(entry.subfolders);
  } else {
    record.Varint(entry.size).String(entry.version);
  }
  return record.Fixed32(Checksum(entry.id, record.bytes())).bytes();
}

std::optional<Entry> DecodeEntry(EntryId id, std::string_view record) {
  Decoder fields(record);
  Entry entry{.id = id, .end = id + 1};
  const uint64_t kind = fields.Varint();
  entry.is_folder = kind == kFolder;
  entry.parent = id - fields.Varint();
  entry.serial = fields.Fixed64();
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
  const uint32_t expected = Checksum(id, record.substr(0, record.size() - fields.rest().size()));
  if (fields.Fixed32() != expected || !fields.ok() || kind > kFolder) return std::nullopt;
  return entry;
}

std::string EncodeInfo(const CatalogInfo& info) {
  Encoder record;
  record.String(info.source).String(info.identity).String(info.root).Fixed64(info.listed_at);
  for (const uint64_t count : info.left_out) record.Varint(count);
  return record.bytes();
}

std::optional<CatalogInfo> DecodeInfo(std::string_view record) {
  Decoder fields(record);
  CatalogInfo info{std::string(fields.String()), std::string(fields.String()), std::string(fields.String()),
                   static_cast<WallTime>(fields.Fixed64())};
  for (uint64_t& count : info.left_out) count = fields.Varint();
  if (!fields.ok()) return std::nullopt;
  return info;
}

std::string Trailer(std::string_view body) {
  const Hash128 hash = HashTo128(body);
  return Encoder().Raw(kMagic).Fixed64(hash.high).Fixed64(hash.low).bytes();
}

}  // namespace feedfs::catalog_format
