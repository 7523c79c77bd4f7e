// A snapshot's tree: which files there are, and which object versions hold their bytes.
// It is one immutable file, verified whole before LMDB sees it. Any number of threads may share a Catalog,
// and no call waits for anything but the file's pages.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "backends/source.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/lmdb.h"
#include "base/mutex.h"
#include "catalog/catalog_format.h"
#include "catalog/location.h"

namespace feedfs {

class Catalog {
 public:
  // kCorrupt if `file` is damaged, unfinished or in another format.
  static Result<std::unique_ptr<Catalog>> Open(const Fd& file);
  // It holds the checksum, and so tells catalogs apart. Empty if it cannot be read.
  static std::string TrailerOf(const Fd& file);

  const CatalogInfo& info() const { return info_; }
  const Entry& root() const { return root_; }
  const Fd& file() const { return file_; }
  // Empty if there is none. It lives as long as the catalog.
  Result<std::string_view> Attachment(std::string_view name) const;
  // Sets the ObjectRef::source of each origin's objects, before the catalog is shared.
  void NumberSources(std::vector<uint32_t> numbers) { source_numbers_ = std::move(numbers); }
  // Likewise, the ObjectRef::packer of its plain files.
  void SetPacker(std::shared_ptr<const Packer> packer) { packer_ = std::move(packer); }

  // Equal on two machines if they have the same paths for the same versions of the same keys, whichever
  // endpoint they reach them by. It takes one pass through all files. If that is not done by `deadline`,
  // the result is empty and the next call goes on.
  Result<std::string> Digest(TimePoint deadline = TimePoint::max()) const;

  // How to get a newer snapshot, as the end of a message.
  std::string RemedyIfStale() const;
  // `failure`, with that if it is kStale.
  Status WithRemedy(const Status& failure) const;

  Result<Entry> Get(EntryId id) const;
  // kNotFound from these two means that the snapshot has no such entry, and never that something failed.
  Result<Entry> Lookup(const Entry& folder, std::string_view name) const;
  // `path` is relative to the root, and "" is the root.
  Result<Entry> Resolve(std::string_view path) const;

  Result<std::string> PathOf(const Entry& entry) const;
  // For a member, its archive.
  Result<ObjectRef> ObjectOf(const Entry& file) const;
  ObjectRef ObjectOf(const Entry& file, std::string_view path) const;
  // These may outlive the catalog. An inline file holds no bytes of any object.
  Result<Location> Locate(const Entry& file) const;
  Location Locate(const Entry& file, std::string_view path,
                  const FindSeekPoints& find_points = nullptr) const;
  SeekPoints SeekPointsOf(uint64_t id) const;
  // About how many bytes of the cache it takes, which for members need not be their size.
  uint64_t CachedSize(const Entry& entry) const;

  // Each visit returns whether to go on.
  using Visitor = std::function<bool(const Entry&)>;
  using PathVisitor = std::function<bool(const Entry&, std::string_view path)>;
  // The children of `folder`, beginning with the child `from`, or with the first if `from` is folder.id + 1.
  Status ForEachChild(const Entry& folder, EntryId from, const Visitor& visit) const;
  // The files among the entries from `begin` up to `end`, which is in the byte order of their paths.
  Status ForEachFile(EntryId begin, EntryId end, const PathVisitor& visit) const;
  Status ForEachLeftOut(LeftOut reason, const std::function<bool(std::string_view path)>& visit) const;

 private:
  Catalog() = default;
  Result<Entry> Get(lmdb::Txn& txn, EntryId id) const;
  Result<std::string> PathOf(lmdb::Txn& txn, Entry entry) const;

  Fd file_;
  const std::shared_ptr<lmdb::Env> env_ = std::make_shared<lmdb::Env>();  // Shared with its SeekPoints.
  lmdb::Table entries_ = 0;
  lmdb::Table inodes_ = 0;
  lmdb::Table left_out_ = 0;
  lmdb::Table attachments_ = 0;
  CatalogInfo info_;
  std::vector<uint32_t> source_numbers_;
  std::shared_ptr<const Packer> packer_;
  Entry root_;
  mutable Mutex digest_mutex_;
  mutable Hash128 digest_ GUARDED_BY(digest_mutex_);
  mutable EntryId digested_ GUARDED_BY(digest_mutex_) =
      kRootEntry;  // The first entry that it does not cover.
};

}  // namespace feedfs
