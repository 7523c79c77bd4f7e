// A file or folder of a snapshot.
#pragma once

#include <cstdint>
#include <string_view>

namespace feedfs {

// Entries are numbered in the byte order of their paths, a folder's path ending in a slash. So a folder is
// followed by everything below it, and its next sibling is numbered `end`.
using EntryId = uint64_t;
inline constexpr EntryId kRootEntry = 0;

// What a file is to a view. The values are stored.
enum class FileRole : uint8_t {
  kSample,
  kKept,        // It describes the dataset, and is shown in every part.
  kAnnotation,  // It describes some of the samples, and follows those.
};

// The strings of one that came from a Catalog live as long as that does.
struct Entry {
  EntryId id = kRootEntry;
  EntryId parent = kRootEntry;
  EntryId end = 0;  // One past the last entry below it.
  // A hash of the path: the inode number that stat shows, the same in every listing and on every machine.
  uint64_t inode_number = 0;
  bool is_folder = false;
  std::string_view name;
  uint64_t size = 0;     // For a folder, of all the files below it.
  int64_t mtime_ns = 0;  // For a folder, the latest below it.

  // Files only.
  std::string_view version;
  uint32_t origin = 0;   // In CatalogInfo::origins.
  std::string_view key;  // What follows the origin's root in its object's key. Empty if that is its path.
  uint64_t group = 0;    // The same for the files of one sample, if a view knows which those are; or 0.
  uint64_t rank = 0;     // The number of its first row in a view's table, from 1; or 0.
  // An encoded Member, if it is one of an archive. The version, origin and key are then the archive's.
  std::string_view member;
  uint64_t content = 0;  // As ListedObject::content.
  FileRole role = FileRole::kSample;
  // Its bytes are in the catalog (inline_file.h). The origin and key are those of what it was made from.
  bool is_inline = false;

  // Folders only.
  uint64_t files = 0;       // At any depth.
  uint64_t subfolders = 0;  // Directly inside.

  // The role and is_inline as one number, for storing. SetMarks returns false for one that makes no sense.
  uint64_t marks() const { return 2 * static_cast<uint64_t>(role) + (is_inline ? 1 : 0); }
  bool SetMarks(uint64_t marks) {
    role = static_cast<FileRole>(marks / 2);
    is_inline = marks % 2 != 0;
    return marks / 2 <= static_cast<uint64_t>(FileRole::kAnnotation);
  }

  bool Contains(EntryId other) const { return id <= other && other < end; }
};

}  // namespace feedfs
