// The part of the FUSE operations that concerns --scratch. Private to fs/.
#pragma once

#include "fs/filesystem.h"

namespace feedfs {

inline fuse_ino_t InodeOfScratch(Scratch::Id id) {
  return (fuse_ino_t{kScratchSlot} << kEntryBits) + id + FUSE_ROOT_ID;
}
inline bool IsScratchInode(fuse_ino_t inode) { return inode >> kEntryBits == kScratchSlot; }
Scratch::Folder ScratchFolderOf(const Node& folder);

// These return 0, or an errno to reply with. With ENOENT, the caller says that it is absent.
int DescribeScratch(const Filesystem& fs, Scratch::Id id, fuse_entry_param& reply);
int LookUpScratch(fuse_req_t request, const Filesystem& fs, const Node& folder, const char* name);
int ReadScratch(fuse_req_t request, const Filesystem& fs, const Node& file, size_t size, off_t offset);

// Replies with `error` unless that is 0.
inline Status RefuseIf(fuse_req_t request, int error) {
  if (error != 0) fuse_reply_err(request, error);
  return {};
}
// Tells why in the log, and returns the errno.
int RefuseChange(Filesystem& fs, const Node& node);

}  // namespace feedfs
