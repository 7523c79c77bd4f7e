#include "catalog/catalog_writer.h"

#include <algorithm>

#include "base/compression.h"
#include "base/units.h"
#include "catalog/inline_file.h"

namespace feedfs {
namespace {

namespace format = catalog_format;

// LMDB holds a transaction's pages in memory.
constexpr size_t kRecordsPerTransaction = 50'000;
constexpr uint64_t kBytesPerTransaction = 8 * kMiB;
// The map grows with the file, since address space may be limited. Pages may be half empty, and are copied.
constexpr uint64_t kRoomForTransaction = 8 * kBytesPerTransaction;

}  // namespace

Result<std::unique_ptr<CatalogWriter>> CatalogWriter::Create(const Fd& file) {
  std::unique_ptr<CatalogWriter> writer(new CatalogWriter(file));
  FEEDFS_ASSIGN(writer->env_,
                lmdb::Env::Open(file.ProcPath(), lmdb::Env::Mode::kBuild, 2 * kRoomForTransaction));
  lmdb::Txn& txn = writer->txn_.emplace(writer->env_, lmdb::Txn::Mode::kWrite);
  writer->entries_ = txn.OpenTable(format::kEntriesTable);
  writer->left_out_ = txn.OpenTable(format::kLeftOutTable);
  writer->attachments_ = txn.OpenTable(format::kAttachmentsTable);
  const Entry root{.inode_number = format::kRootInodeNumber, .is_folder = true};
  txn.Append(writer->entries_, format::EntryKey(root.id), format::EncodeEntry(root));
  writer->open_.push_back({root});
  return writer;
}

void CatalogWriter::GiveNextPlace(std::string_view name, Entry& entry) {
  const Entry& parent = open_.back().entry;
  entry.id = inodes_.size() + 1;
  entry.parent = parent.id;
  entry.inode_number = format::InodeNumberOf(parent.inode_number, name);
  entry.name = name;
  inodes_.emplace_back(entry.inode_number, entry.id);
}

void CatalogWriter::EnterFolder(std::string_view name) {
  Entry entry{.is_folder = true};
  GiveNextPlace(name, entry);
  txn_->Append(entries_, format::EntryKey(entry.id), format::EncodeEntry(entry));
  ++open_.back().entry.subfolders;
  open_path_.append(name).append("/");
  open_.push_back({entry, std::string(name), open_path_.size()});
}

void CatalogWriter::LeaveFolder() {
  OpenFolder folder = std::move(open_.back());
  open_.pop_back();
  folder.entry.name = folder.name;
  folder.entry.end = inodes_.size() + 1;
  txn_->Put(entries_, format::EntryKey(folder.entry.id), format::EncodeEntry(folder.entry));
  if (open_.empty()) return;
  Entry& parent = open_.back().entry;
  parent.files += folder.entry.files;
  parent.size += folder.entry.size;
  parent.mtime_ns = std::max(parent.mtime_ns, folder.entry.mtime_ns);
  open_path_.resize(open_.back().path_size);
}

Status CatalogWriter::Add(const ListedObject& object) {
  return AddFile(object.path, {.size = object.size,
                               .mtime_ns = object.mtime_ns,
                               .version = object.version,
                               .content = object.content});
}

Status CatalogWriter::AddFile(std::string_view path, Entry file) {
  if (file.key == path) file.key = {};
  const std::optional<Member> member = file.member.empty() ? std::nullopt : Member::Decode(file.member);
  if (!file.member.empty() && (!member || member->steps.back().size != file.size))
    return CorruptError("the place of '" + std::string(path) + "' in its archive makes no sense");
  has_members_ = has_members_ || member;
  cached_size_ += member ? member->CachedSize() : file.size;
  while (!path.starts_with(open_path_)) LeaveFolder();
  std::string_view name = path.substr(open_path_.size());
  for (size_t slash = name.find('/'); slash != std::string_view::npos; slash = name.find('/')) {
    EnterFolder(name.substr(0, slash));
    name.remove_prefix(slash + 1);
  }
  Entry& folder = open_.back().entry;
  folder.mtime_ns = std::max(folder.mtime_ns, file.mtime_ns);
  if (!name.empty()) {
    GiveNextPlace(name, file);
    txn_->Append(entries_, format::EntryKey(file.id), format::EncodeEntry(file));
    ++folder.files;
    folder.size += file.size;
  }
  return CommitIfLarge();
}

Status CatalogWriter::Attach(std::string_view name, std::string_view bytes) {
  if (bytes.size() > kBytesPerTransaction) FEEDFS_TRY(Commit(bytes.size()));
  txn_->Put(attachments_, name, bytes);
  return CommitIfLarge();
}

Status CatalogWriter::AddSeekPoints(const SeekPoints& points) {
  const uint64_t id = points.id();
  return id != 0 && seek_points_.insert(id).second ? Attach(format::SeekPointsName(id), points.bytes())
                                                   : Status();
}

Result<std::string> CatalogWriter::AddInlineBytes(std::string_view bytes) {
  std::string version = inline_file::VersionOf(bytes);
  if (!inline_versions_.insert(version).second) return version;
  for (uint64_t offset = 0; offset < bytes.size(); offset += inline_file::kPieceSize) {
    FEEDFS_TRY(Attach(inline_file::PieceName(version, offset),
                      Compress(bytes.substr(offset, inline_file::kPieceSize))));
  }
  return version;
}

Status CatalogWriter::KeepAttachments(const Catalog& from, const Entry& file) {
  if (file.is_inline && !inline_versions_.contains(file.version)) {
    FEEDFS_ASSIGN(const std::string bytes, inline_file::Read(from, file, {0, file.size}));
    return AddInlineBytes(bytes).status();
  }
  for (const uint64_t id : Member::SeekPointsOf(file.member)) {
    if (!seek_points_.contains(id)) FEEDFS_TRY(AddSeekPoints(from.SeekPointsOf(id)));
  }
  return {};
}

SeekPoints CatalogWriter::SeekPointsOf(uint64_t id) {
  return SeekPoints::Owning(std::string(txn_->Get(attachments_, format::SeekPointsName(id)).value_or("")));
}

Status CatalogWriter::KeepLeftOut(const Catalog& from, std::string_view inside, const std::string& folder) {
  Status status;
  for (size_t number = 0; number < kLeftOutTexts.size() && status.ok(); ++number) {
    const auto reason = static_cast<LeftOut>(number);
    FEEDFS_TRY(from.ForEachLeftOut(reason, [&](std::string_view path) {
      if (path.starts_with(inside))
        status = AddLeftOut(reason, folder + std::string(path.substr(inside.size())));
      return status.ok();
    }));
  }
  return status;
}

Status CatalogWriter::AddLeftOut(LeftOut reason, std::string_view path) {
  txn_->Put(left_out_, format::LeftOutKey(reason, left_out_counts_.at(static_cast<size_t>(reason))++), path);
  return CommitIfLarge();
}

Status CatalogWriter::CommitIfLarge() {
  const bool large = ++uncommitted_ >= kRecordsPerTransaction || txn_->bytes_stored() >= kBytesPerTransaction;
  return large ? Commit(0) : txn_->status();
}

Status CatalogWriter::Commit(uint64_t coming_bytes) {
  uncommitted_ = 0;
  FEEDFS_TRY(txn_->Commit());
  FEEDFS_TRY(env_.MakeRoom(kRoomForTransaction + coming_bytes));
  return txn_.emplace(env_, lmdb::Txn::Mode::kWrite).status();
}

Status CatalogWriter::Finish(CatalogInfo info) {
  while (!open_.empty()) LeaveFolder();
  const lmdb::Table serials = txn_->OpenTable(format::kInodesTable);
  std::ranges::sort(inodes_);
  for (size_t i = 0; i < inodes_.size(); ++i) {
    const auto [inode_number, id] = inodes_[i];
    const std::string key = format::InodeKey(inode_number, id);
    // Varints do not sort, which matters only when two paths have one hash.
    (i > 0 && inodes_[i - 1].first == inode_number) ? txn_->Put(serials, key, "")
                                                    : txn_->Append(serials, key, "");
    FEEDFS_TRY(CommitIfLarge());
  }
  info.left_out = left_out_counts_;
  info.cached_size = has_members_ ? cached_size_ : 0;
  txn_->Put(txn_->OpenTable(format::kInfoTable), format::kInfoKey, format::EncodeInfo(info));
  FEEDFS_TRY(txn_->Commit());
  FEEDFS_ASSIGN(const Mapping body, Mapping::Of(file_));
  return WriteAt(file_, body.bytes().size(), format::Trailer(body.bytes()));
}

}  // namespace feedfs
