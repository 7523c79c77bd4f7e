// Writes a catalog from paths that arrive in byte order. It holds 16 bytes an entry in memory.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "backends/source.h"
#include "base/file.h"
#include "base/lmdb.h"
#include "catalog/catalog.h"

namespace feedfs {

class CatalogWriter {
 public:
  // `file` is empty, and outlives the writer. It is no catalog until Finish succeeds.
  static Result<std::unique_ptr<CatalogWriter>> Create(const Fd& file);

  // A file, or a folder if its path ends in a slash. Folders above it are implied. Paths must ascend and be
  // spellable, and no file may have a folder's name.
  Status Add(const ListedObject& object);
  // Likewise. Of `file`, the fields of the object count, and not those of its place in a tree.
  Status AddFile(std::string_view path, Entry file);
  // Bytes that the catalog keeps for a layer above.
  Status Attach(std::string_view name, std::string_view bytes);
  // Members find them by their id. They are kept once, however often they are added.
  Status AddSeekPoints(const SeekPoints& points);
  // Returns the version of an inline file that has these bytes. They too are kept once.
  Result<std::string> AddInlineBytes(std::string_view bytes);
  // Adds those of both kinds that a file of another catalog needs.
  Status KeepAttachments(const Catalog& from, const Entry& file);
  SeekPoints SeekPointsOf(uint64_t id);
  // Adds what `from` left out of the folder `inside`, as left out of `folder`. Each is empty or has a slash.
  Status KeepLeftOut(const Catalog& from, std::string_view inside, const std::string& folder);
  void Reserve(size_t entries) { inodes_.reserve(entries); }
  Status AddLeftOut(LeftOut reason, std::string_view path);
  // The counts of what was left out and the cached size are filled in.
  Status Finish(CatalogInfo info);

 private:
  struct OpenFolder {
    Entry entry;
    std::string name;
    size_t path_size = 0;
  };

  explicit CatalogWriter(const Fd& file) : file_(file) {}
  void GiveNextPlace(std::string_view name, Entry& entry);
  void EnterFolder(std::string_view name);
  void LeaveFolder();
  Status CommitIfLarge();
  // Begins the next transaction too, with room for the usual and `coming_bytes`.
  Status Commit(uint64_t coming_bytes);

  const Fd& file_;
  lmdb::Env env_;
  std::optional<lmdb::Txn> txn_;
  lmdb::Table entries_ = 0;
  lmdb::Table left_out_ = 0;
  lmdb::Table attachments_ = 0;
  size_t uncommitted_ = 0;
  std::vector<OpenFolder> open_;  // From the root down.
  std::string open_path_;         // Of the last of them, with its slash.
  std::vector<std::pair<uint64_t, EntryId>> inodes_;
  decltype(CatalogInfo::left_out) left_out_counts_{};
  std::set<uint64_t> seek_points_;
  std::set<std::string, std::less<>> inline_versions_;
  uint64_t cached_size_ = 0;
  bool has_members_ = false;
};

}  // namespace feedfs
