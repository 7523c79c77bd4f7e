// The bytes and attributes of scratch files.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "fs/scratch/scratch_operations.h"

namespace feedfs {
namespace {

// Runs `use` on the item's descriptor. That either replies and returns 0, or returns an errno.
template <typename Use>
void WithItem(fuse_req_t request, fuse_ino_t inode, int flags, const Use& use) {
  Serve(request, inode, [&](Filesystem& fs, const Node& node) {
    Fd file;
    const int error = node.is_scratch() ? fs.scratch->OpenItem(node.entry.id, flags, file) : EINVAL;
    return RefuseIf(request, error != 0 ? error : use(fs, node, file));
  });
}

void WriteItem(fuse_req_t request, fuse_ino_t inode, const char* bytes, size_t size, off_t offset,
               fuse_file_info*) {
  WithItem(request, inode, O_WRONLY, [&](const Filesystem&, const Node&, const Fd& file) {
    // The kernel would not notice a short write of mapped pages.
    for (size_t done = 0; done < size;) {
      const ssize_t written =
          pwrite(file.get(), bytes + done, size - done, offset + static_cast<off_t>(done));
      if (written < 0 && errno != EINTR) return errno;
      done += std::max<ssize_t>(0, written);
    }
    // NFS tells of a full disk only at a close.
    if (const int copy = dup(file.get()); copy < 0 || close(copy) != 0) return errno;
    fuse_reply_write(request, size);
    return 0;
  });
}

int ChangeItem(const Filesystem& fs, Scratch::Id id, const Fd& file, const struct stat& wanted, int which) {
  const Ownership& owner = fs.ownership;
  const auto asks = [&](int flag) { return (which & flag) != 0; };
  const auto time_of = [&](int given, int now, timespec time) {
    return asks(now) ? timespec{0, UTIME_NOW} : asks(given) ? time : timespec{0, UTIME_OMIT};
  };
  const std::array times = {time_of(FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, wanted.st_atim),
                            time_of(FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, wanted.st_mtim)};
  if ((asks(FUSE_SET_ATTR_UID) && wanted.st_uid != owner.uid) ||
      (asks(FUSE_SET_ATTR_GID) && wanted.st_gid != owner.gid))
    return EPERM;
  if (asks(FUSE_SET_ATTR_SIZE) && ftruncate(file.get(), wanted.st_size) != 0) return errno;
  if (const int error = asks(FUSE_SET_ATTR_MODE) ? fs.scratch->SetMode(id, wanted.st_mode) : 0) return error;
  return utimensat(AT_FDCWD, file.ProcPath().c_str(), times.data(), 0) == 0 ? 0 : errno;
}

void SetAttributes(fuse_req_t request, fuse_ino_t inode, struct stat* wanted, int which, fuse_file_info*) {
  if (!IsScratchInode(inode)) {
    return Serve(request, inode, [&](Filesystem& fs, const Node& node) {
      // What copies files into a folder sets its times and mode afterwards, and is let believe it has.
      const fuse_entry_param same = fs.Describe(node);
      if (node.entry.is_folder) fuse_reply_attr(request, &same.attr, kForever);
      return RefuseIf(request, node.entry.is_folder ? 0 : RefuseChange(fs, node));
    });
  }
  const int flags = (which & FUSE_SET_ATTR_SIZE) != 0 ? O_WRONLY : O_PATH;
  WithItem(request, inode, flags, [&](const Filesystem& fs, const Node& node, const Fd& file) {
    fuse_entry_param reply{};
    int error = ChangeItem(fs, node.entry.id, file, *wanted, which);
    if (error == 0) error = DescribeScratch(fs, node.entry.id, reply);
    if (error == 0) fuse_reply_attr(request, &reply.attr, reply.attr_timeout);
    return error;
  });
}

void ReadLink(fuse_req_t request, fuse_ino_t inode) {
  WithItem(request, inode, O_PATH, [&](const Filesystem&, const Node&, const Fd& link) {
    std::string target(PATH_MAX, '\0');
    if (readlinkat(link.get(), "", target.data(), target.size()) < 0) return errno;
    fuse_reply_readlink(request, target.c_str());
    return 0;
  });
}

void SyncItem(fuse_req_t request, fuse_ino_t inode, int, fuse_file_info*) {
  Serve(request, inode, [&](const Filesystem& fs, const Node& node) {
    int error = 0;
    if (Fd file; node.is_scratch()) {
      error = fs.scratch->OpenItem(node.entry.id, O_RDONLY, file);
      if (error == 0 && fsync(file.get()) != 0) error = errno;
    } else if (node.tree != nullptr && node.entry.is_folder) {
      error = fs.scratch->Sync(ScratchFolderOf(node));
    }
    fuse_reply_err(request, error);
    return Status();
  });
}

}  // namespace

int DescribeScratch(const Filesystem& fs, Scratch::Id id, fuse_entry_param& reply) {
  if (const int error = fs.scratch->Describe(id, reply.attr)) return error;
  reply.attr.st_ino = reply.ino = InodeOfScratch(id);
  reply.attr.st_uid = fs.ownership.uid;
  reply.attr.st_gid = fs.ownership.gid;
  reply.attr_timeout = kForever;
  reply.entry_timeout = fs.OtherNamesTimeout();
  return 0;
}

int ReadScratch(fuse_req_t request, const Filesystem& fs, const Node& file, size_t size, off_t offset) {
  Fd handle;
  if (const int error = fs.scratch->OpenItem(file.entry.id, O_RDONLY, handle)) return error;
  std::string bytes(size, '\0');
  size_t done = 0;
  for (ssize_t got = 1; got != 0 && done < size; done += std::max<ssize_t>(0, got)) {
    got = pread(handle.get(), &bytes[done], size - done, offset + static_cast<off_t>(done));
    if (got < 0 && errno != EINTR) return errno;
  }
  fuse_reply_buf(request, bytes.data(), done);
  return 0;
}

void AddScratchContentOperations(fuse_lowlevel_ops& operations) {
  operations.write = WriteItem;
  operations.setattr = SetAttributes;
  operations.readlink = ReadLink;
  operations.fsync = operations.fsyncdir = SyncItem;
}

}  // namespace feedfs
