// The bytes of a catalog file, shared by its reader and its writer. docs/formats.md describes them.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/coding.h"
#include "catalog/entry.h"
#include "catalog/path_rules.h"

namespace feedfs {

inline constexpr std::string_view kViewScheme = "view://";

// A source that some of a catalog's files come from.
struct Origin {
  SourceAddress address;
  std::string root;  // What begins the keys of its objects.

  bool operator==(const Origin&) const = default;
};

struct CatalogInfo {
  std::string source;  // As people would call it: a source's name, view://NAME, or several of those.
  std::vector<Origin> origins;
  WallTime listed_at = 0;
  std::array<uint64_t, kLeftOutTexts.size()> left_out{};  // Counts, by LeftOut.
  // If some files are members of archives, about how much of the cache all files take; otherwise 0.
  uint64_t cached_size = 0;
};

namespace catalog_format {

inline constexpr const char* kEntriesTable = "entries";
inline constexpr const char* kInodesTable = "serials";
inline constexpr const char* kLeftOutTable = "left out";
inline constexpr const char* kAttachmentsTable = "attachments";
inline constexpr const char* kInfoTable = "info";
inline constexpr std::string_view kInfoKey = "info";

inline constexpr uint64_t kRootInodeNumber = 1;
uint64_t InodeNumberOf(uint64_t parent_inode_number, std::string_view name);

std::string EntryKey(EntryId id);
std::string InodeKey(uint64_t inode_number, EntryId id);
// Ordered by reason, and then as added.
std::string LeftOutKey(LeftOut reason, uint64_t number);
// Of an attachment.
std::string SeekPointsName(uint64_t id);

// A folder's record has the same size whatever its totals are, so it can be rewritten in place.
std::string EncodeEntry(const Entry& entry);
// Each record has a checksum of its own, against damage while the file is in use.
std::optional<Entry> DecodeEntry(EntryId id, std::string_view record);

void EncodeSettings(const SourceSettings& settings, Encoder& out);
SourceSettings DecodeSettings(Decoder& in);
std::string EncodeInfo(const CatalogInfo& info);
std::optional<CatalogInfo> DecodeInfo(std::string_view record);

// What follows the LMDB data `body` in the file: the format's version and a checksum of `body`.
std::string Trailer(std::string_view body);
inline constexpr size_t kTrailerSize = 32;

}  // namespace catalog_format
}  // namespace feedfs
