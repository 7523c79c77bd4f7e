#include "fs/filesystem.h"

#include <algorithm>
#include <bit>
#include <future>

#include "base/units.h"

namespace feedfs {

uint64_t SerialOfView(std::string_view name) {
  return catalog_format::SerialOf(catalog_format::SerialOf(catalog_format::kRootSerial, kViewsFolder), name);
}

Result<Node> Filesystem::Find(fuse_ino_t inode) const {
  const uint64_t number = inode - FUSE_ROOT_ID;
  Node node{.slot = number >> kEntryBits};
  node.entry.id = number & ((uint64_t{1} << kEntryBits) - 1);
  if (node.is_scratch()) return node;
  std::shared_lock lock(trees_mutex);
  if (node.slot == kViewsSlot) {
    node.entry = {
        .serial = SerialOfView(""), .is_folder = true, .mtime_ns = trees.front()->catalog.root().mtime_ns};
    return node;
  }
  node.tree = trees.at(node.slot);
  lock.unlock();
  FEEDFS_ASSIGN(node.entry, node.tree->catalog.Get(node.entry.id));
  return node;
}

size_t Filesystem::SlotOf(const Tree& tree) {
  const std::lock_guard lock(trees_mutex);
  const size_t slot = std::ranges::find(trees, &tree) - trees.begin();
  if (slot == trees.size()) trees.push_back(&tree);
  return slot;
}

fuse_entry_param Filesystem::Describe(const Node& node) const {
  const Entry& entry = node.entry;
  fuse_entry_param reply{};
  reply.ino = (uint64_t{node.slot} << kEntryBits) + entry.id + FUSE_ROOT_ID;
  reply.attr_timeout = reply.entry_timeout = kForever;
  struct stat& info = reply.attr;
  info.st_ino = entry.serial;
  if (node.tree != nullptr && node.slot > 0) {
    info.st_ino = (entry.serial - catalog_format::kRootSerial) ^ SerialOfView(node.tree->view_name);
  }
  info.st_mode =
      (entry.is_folder ? S_IFDIR | ownership.folder_mode : S_IFREG | ownership.file_mode) & ~ownership.umask;
  if (scratch && !entry.is_folder) info.st_mode &= ~(S_IWUSR | S_IWGRP | S_IWOTH);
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
  return errors.Report(
      node->tree == nullptr ? std::string(kViewsFolder) : node->tree->PathInMount(node->entry), failure);
}

void Filesystem::DropPages(fuse_ino_t inode, off_t offset, size_t size) {
  const auto dropped = std::make_shared<std::promise<void>>();
  const std::future<void> done = dropped->get_future();
  notifier->After({}, [this, inode, offset, size, dropped] {
    fuse_lowlevel_notify_inval_inode(session, inode, offset, static_cast<off_t>(size));
    dropped->set_value();
  });
  done.wait_for(std::chrono::milliseconds(500));
}

}  // namespace feedfs
