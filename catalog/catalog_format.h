// The bytes of a catalog file, shared by its reader and its writer. docs/formats.md describes them.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "catalog/entry.h"
#include "catalog/path_rules.h"

namespace feedfs {

struct CatalogInfo {
  std::string source;    // Source::name().
  std::string identity;  // Source::identity().
  std::string root;      // What precedes an entry's path in its object's key.
  WallTime listed_at = 0;
  std::array<uint64_t, kLeftOutTexts.size()> left_out{};  // Counts, by LeftOut.
};

namespace catalog_format {

inline constexpr const char* kEntriesTable = "entries";
inline constexpr const char* kSerialsTable = "serials";
inline constexpr const char* kLeftOutTable = "left out";
inline constexpr const char* kInfoTable = "info";
inline constexpr std::string_view kInfoKey = "info";

inline constexpr uint64_t kRootSerial = 1;
uint64_t SerialOf(uint64_t parent_serial, std::string_view name);

std::string EntryKey(EntryId id);
std::string SerialKey(uint64_t serial, EntryId id);
// Ordered by reason, and then as added.
std::string LeftOutKey(LeftOut reason, uint64_t number);

// A folder's record has the same size whatever its totals are, so it can be rewritten in place.
std::string EncodeEntry(const Entry& entry);
// Each record has a checksum of its own, against damage while the file is in use.
std::optional<Entry> DecodeEntry(EntryId id, std::string_view record);

std::string EncodeInfo(const CatalogInfo& info);
std::optional<CatalogInfo> DecodeInfo(std::string_view record);

// What follows the LMDB data `body` in the file: the format's version and a checksum of `body`.
std::string Trailer(std::string_view body);
inline constexpr size_t kTrailerSize = 32;

}  // namespace catalog_format
}  // namespace feedfs
