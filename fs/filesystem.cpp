#include "fs/filesystem.h"

#include "base/units.h"

namespace feedfs {
namespace {

constexpr int kEntryBits = 44;

}  // namespace

Result<Node> Filesystem::Find(fuse_ino_t inode) const {
  const uint64_t number = inode - FUSE_ROOT_ID;
  Node node{.slot = number >> kEntryBits};
  FEEDFS_ASSIGN(node.entry, trees.at(node.slot).catalog.Get(number & ((uint64_t{1} << kEntryBits) - 1)));
  return node;
}

fuse_entry_param Filesystem::Describe(const Node& node) const {
  const Entry& entry = node.entry;
  fuse_entry_param reply{};
  reply.ino = (uint64_t{node.slot} << kEntryBits) + entry.id + FUSE_ROOT_ID;
  reply.attr_timeout = reply.entry_timeout = kForever;
  struct stat& info = reply.attr;
  info.st_ino = entry.serial;
  // As on a local disk that is mounted read-only, so that a copy is writable.
  info.st_mode = entry.is_folder ? S_IFDIR | 0755 : S_IFREG | 0644;
  info.st_nlink = entry.is_folder ? 2 + entry.subfolders : 1;
  info.st_uid = uid;
  info.st_gid = gid;
  info.st_size = static_cast<off_t>(entry.is_folder ? 4 * kKiB : entry.size);
  info.st_blksize = 4 * kKiB;
  info.st_blocks = static_cast<blkcnt_t>(entry.is_folder ? 0 : RoundUp(entry.size, 512) / 512);
  const std::chrono::nanoseconds time(entry.mtime_ns);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  info.st_atim = info.st_mtim = info.st_ctim = {seconds.count(), (time - seconds).count()};
  return reply;
}

int Filesystem::Report(fuse_ino_t inode, const Status& failure) {
  const Result<Node> node = Find(inode);
  const Result<std::string> path = node.ok() ? CatalogOf(*node).PathOf(node->entry) : node.status();
  return errors.Report(path.ok() ? *path : "an entry", failure);
}

}  // namespace feedfs
