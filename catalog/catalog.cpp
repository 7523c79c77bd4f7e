#include "catalog/catalog.h"

#include <fcntl.h>

#include "base/coding.h"
#include "base/text.h"

namespace feedfs {
namespace {

using lmdb::Txn;
namespace format = catalog_format;

Status Damaged() { return CorruptError("the stored listing is damaged; mount again to list afresh"); }

Status Verify(const Fd& file) {
  FEEDFS_ASSIGN(const Mapping mapping, Mapping::Of(file));
  const std::string_view bytes = mapping.bytes();
  if (bytes.size() <= format::kTrailerSize) return Damaged();
  const size_t body_size = bytes.size() - format::kTrailerSize;
  return bytes.substr(body_size) == format::Trailer(bytes.substr(0, body_size)) ? Status() : Damaged();
}

}  // namespace

Result<std::unique_ptr<Catalog>> Catalog::Open(const Fd& file) {
  FEEDFS_TRY(Verify(file));
  std::unique_ptr<Catalog> catalog(new Catalog());
  FEEDFS_ASSIGN(catalog->file_, OpenFile(file.ProcPath(), O_RDONLY));
  FEEDFS_ASSIGN(*catalog->env_, lmdb::Env::Open(file.ProcPath(), lmdb::Env::Mode::kFrozen, 0));
  Txn txn(*catalog->env_, Txn::Mode::kRead);
  catalog->entries_ = txn.OpenTable(format::kEntriesTable);
  catalog->inodes_ = txn.OpenTable(format::kInodesTable);
  catalog->left_out_ = txn.OpenTable(format::kLeftOutTable);
  catalog->attachments_ = txn.OpenTable(format::kAttachmentsTable);
  auto info = format::DecodeInfo(txn.Get(txn.OpenTable(format::kInfoTable), format::kInfoKey).value_or(""));
  if (!info) return Damaged();
  catalog->info_ = *std::move(info);
  catalog->source_numbers_.resize(catalog->info_.origins.size());
  FEEDFS_ASSIGN(catalog->root_, catalog->Get(txn, kRootEntry));
  FEEDFS_TRY(txn.Commit());
  return catalog;
}

std::string Catalog::TrailerOf(const Fd& file) {
  std::string trailer(format::kTrailerSize, '\0');
  const Result<uint64_t> size = FileSize(file);
  return size.ok() && ReadAt(file, Excess(*size, trailer.size()), trailer).ok() ? trailer : "";
}

Result<std::string_view> Catalog::Attachment(std::string_view name) const {
  Txn txn(*env_, Txn::Mode::kRead);
  const std::string_view bytes = txn.Get(attachments_, name).value_or("");
  if (!txn.status().ok()) return Damaged();
  return bytes;
}

Result<Entry> Catalog::Get(Txn& txn, EntryId id) const {
  const std::optional<Entry> entry =
      format::DecodeEntry(id, txn.Get(entries_, format::EntryKey(id)).value_or(""));
  if (!entry) return Damaged();
  return *entry;
}

std::string Catalog::RemedyIfStale() const {
  const std::string& source = info_.source;
  if (const size_t at = source.find(kViewScheme); at != std::string::npos) {
    const std::string rest = source.substr(at + kViewScheme.size());
    return "; a view is frozen, so run 'feedfs view refresh " +
           ShellQuote(rest.substr(0, std::min(rest.find('/'), rest.find(" + ")))) +
           "', after any view that it was made from, and then 'feedfs refresh MOUNTPOINT'";
  }
  if (Has(source + "/", ".feedfs/") || Has(source, ".feedfs + "))
    return "; an export is frozen, so run 'feedfs view refresh' where it was made, and export it again";
  return "; to see the change, run 'feedfs refresh MOUNTPOINT' or mount again";
}

Status Catalog::WithRemedy(const Status& failure) const {
  return failure.code() == Code::kStale ? StaleError(failure.message() + RemedyIfStale()) : failure;
}

Result<Entry> Catalog::Get(EntryId id) const {
  Txn txn(*env_, Txn::Mode::kRead);
  return Get(txn, id);
}

Result<Entry> Catalog::Lookup(const Entry& folder, std::string_view name) const {
  const uint64_t inode_number = format::InodeNumberOf(folder.inode_number, name);
  Txn txn(*env_, Txn::Mode::kRead);
  lmdb::Cursor cursor(txn, inodes_);
  for (bool found = cursor.Seek(format::InodeKey(inode_number, 0)); found; found = cursor.Next()) {
    Decoder key(cursor.key());
    if (key.Fixed64() != inode_number) break;
    FEEDFS_ASSIGN(const Entry entry, Get(txn, key.Varint()));
    if (entry.parent == folder.id && entry.name == name) return entry;
  }
  if (!txn.status().ok()) return Damaged();
  return NotFoundError("no such file");
}

Result<Entry> Catalog::Resolve(std::string_view path) const {
  Entry entry = root_;
  for (const std::string_view name : Split(path, '/')) {
    if (name.empty()) continue;
    FEEDFS_ASSIGN(entry, Lookup(entry, name));
  }
  return entry;
}

Result<std::string> Catalog::PathOf(Txn& txn, Entry entry) const {
  std::string path(entry.name);
  while (entry.parent != kRootEntry) {
    FEEDFS_ASSIGN(entry, Get(txn, entry.parent));
    path.insert(0, 1, '/').insert(0, entry.name);
  }
  return path;
}

Result<std::string> Catalog::PathOf(const Entry& entry) const {
  Txn txn(*env_, Txn::Mode::kRead);
  return PathOf(txn, entry);
}

ObjectRef Catalog::ObjectOf(const Entry& file, std::string_view path) const {
  return {std::string(info_.origins.at(file.origin).root).append(file.key.empty() ? path : file.key),
          std::string(file.version),
          file.member.empty() ? file.size : Member::ObjectSizeOf(file.member),
          source_numbers_.at(file.origin),
          nullptr,
          file.member.empty() ? packer_ : nullptr,
          file.id};
}

Result<ObjectRef> Catalog::ObjectOf(const Entry& file) const {
  if (!file.key.empty()) return ObjectOf(file, "");
  FEEDFS_ASSIGN(const std::string path, PathOf(file));
  return ObjectOf(file, path);
}

Location Catalog::Locate(const Entry& file, std::string_view path, const FindSeekPoints& find_points) const {
  if (file.is_inline) return {ObjectOf(file, path), Step::Slice(0, 0)};
  if (file.member.empty()) return Location::Of(ObjectOf(file, path));
  // The writer has decoded it.
  return Location::Of(
      ObjectOf(file, path), Member::Decode(file.member).value(),
      find_points ? find_points : [this](uint64_t id) { return SeekPointsOf(id); });
}

Result<Location> Catalog::Locate(const Entry& file) const {
  if (!file.key.empty()) return Locate(file, "");
  FEEDFS_ASSIGN(const std::string path, PathOf(file));
  return Locate(file, path);
}

// Without them a stream is unpacked from its start, which is slow but right.
SeekPoints Catalog::SeekPointsOf(uint64_t id) const {
  const Result<std::string_view> bytes = Attachment(format::SeekPointsName(id));
  return SeekPoints(bytes.ok() ? *bytes : "", env_);
}

uint64_t Catalog::CachedSize(const Entry& entry) const {
  if (info_.cached_size == 0 || root_.size == 0 || !entry.is_folder) return entry.size;
  return static_cast<uint64_t>(static_cast<double>(entry.size) / static_cast<double>(root_.size) *
                               static_cast<double>(info_.cached_size));
}

Status Catalog::ForEachChild(const Entry& folder, EntryId from, const Visitor& visit) const {
  Txn txn(*env_, Txn::Mode::kRead);
  for (EntryId id = from; id < folder.end;) {
    FEEDFS_ASSIGN(const Entry child, Get(txn, id));
    if (child.parent != folder.id || id == folder.id) return InvalidError("not a position in this folder");
    if (!visit(child)) break;
    id = child.end;
  }
  return {};
}

Status Catalog::ForEachFile(EntryId begin, EntryId end, const PathVisitor& visit) const {
  Txn txn(*env_, Txn::Mode::kRead);
  std::string path;
  std::optional<EntryId> folder;  // Whose path the first `folder_size` bytes of `path` are.
  size_t folder_size = 0;
  lmdb::Cursor cursor(txn, entries_);
  for (EntryId id = begin; id < end; ++id) {
    const bool found = id == begin ? cursor.Seek(format::EntryKey(id)) : cursor.Next();
    // The record's checksum covers its number.
    const std::optional<Entry> decoded = found ? format::DecodeEntry(id, cursor.value()) : std::nullopt;
    if (!decoded) return Damaged();
    const Entry& entry = *decoded;
    if (entry.is_folder) continue;
    if (entry.parent == folder) {
      path.replace(folder_size, std::string::npos, entry.name);
    } else {
      FEEDFS_ASSIGN(path, PathOf(txn, entry));
      folder = entry.parent;
      folder_size = path.size() - entry.name.size();
    }
    if (!visit(entry, path)) break;
  }
  return {};
}

Status Catalog::ForEachLeftOut(LeftOut reason,
                               const std::function<bool(std::string_view path)>& visit) const {
  Txn txn(*env_, Txn::Mode::kRead);
  for (uint64_t number = 0; number < info_.left_out.at(static_cast<size_t>(reason)); ++number) {
    const std::optional<std::string_view> path = txn.Get(left_out_, format::LeftOutKey(reason, number));
    if (!path) return Damaged();
    if (!visit(*path)) break;
  }
  return {};
}

}  // namespace feedfs
