#include "fs/filesystem.h"

#include <algorithm>
#include <bit>

#include "base/units.h"

namespace feedfs {

uint64_t InodeNumberOfView(std::string_view name) {
  return catalog_format::InodeNumberOf(
      catalog_format::InodeNumberOf(catalog_format::kRootInodeNumber, kViewsFolder), name);
}

Result<Node> Filesystem::Find(fuse_ino_t inode) const {
  return Find(inode == FUSE_ROOT_ID ? dataset->root_slot() : SlotOf(inode), EntryOf(inode));
}

Result<Node> Filesystem::Find(size_t slot, EntryId entry) const {
  Node node{.slot = slot, .entry = {.id = entry}};
  if (node.is_scratch()) return node;
  if (node.slot == kViewsSlot) {
    node.entry = {.inode_number = InodeNumberOfView(""),
                  .is_folder = true,
                  .mtime_ns = dataset->catalog().root().mtime_ns};
    return node;
  }
  FEEDFS_ASSIGN(node.tree, slot == dataset->root_slot() ? dataset->root() : dataset->views().Open(node.slot));
  FEEDFS_ASSIGN(node.entry, node.tree->catalog.Get(node.entry.id));
  return node;
}

fuse_entry_param Filesystem::Describe(const Node& node) const {
  const Entry& entry = node.entry;
  fuse_entry_param reply{};
  reply.ino = InodeOf(node.slot, entry.id);
  reply.attr_timeout = reply.entry_timeout = kForever;
  struct stat& info = reply.attr;
  info.st_ino = entry.inode_number;
  if (node.tree != nullptr && !node.tree->view_name.empty()) {
    info.st_ino =
        (entry.inode_number - catalog_format::kRootInodeNumber) ^ InodeNumberOfView(node.tree->view_name);
  }
  info.st_mode =
      (entry.is_folder ? S_IFDIR | ownership.folder_mode : S_IFREG | ownership.file_mode) & ~ownership.umask;
  // The kernel would answer a write that the mode forbids with EACCES. Programs such as LMDB forgive only
  // EROFS, which Open gives.
  if (scratch && !entry.is_folder)
    info.st_mode |= (info.st_mode & (allows_others ? S_IRUSR | S_IRGRP | S_IROTH : S_IRUSR)) >> 1;
  // For a folder, 1 is unknown.
  info.st_nlink = entry.is_folder && node.tree != nullptr && !scratch ? 2 + entry.subfolders : 1;
  info.st_uid = ownership.uid;
  info.st_gid = ownership.gid;
  info.st_size = static_cast<off_t>(entry.is_folder ? 4 * kKiB : entry.size);
  // Readers size their buffers by it, so a small file takes one request and not two.
  const bool small = !entry.is_folder && entry.size <= kSmallFile;
  info.st_blksize =
      static_cast<blksize_t>(small ? std::clamp(std::bit_ceil(entry.size), 4 * kKiB, 128 * kKiB) : 4 * kKiB);
  info.st_blocks = static_cast<blkcnt_t>(entry.is_folder ? 0 : RoundUp(entry.size, 512) / 512);
  const std::chrono::nanoseconds time(entry.mtime_ns);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  info.st_atim = info.st_mtim = info.st_ctim = {seconds.count(), (time - seconds).count()};
  return reply;
}

int Filesystem::Report(fuse_ino_t inode, const Status& failure) {
  const Result<Node> node = Find(inode);
  if (!node.ok() || node->is_scratch()) return errors.Report("an entry", failure);
  if (node->tree == nullptr) return errors.Report(std::string(kViewsFolder), failure);
  return errors.Report(node->tree->PathInMount(node->entry), node->tree->catalog.WithRemedy(failure));
}

}  // namespace feedfs
