// Making, finding, renaming and removing scratch files. A name that the dataset has is never theirs.
#include <fcntl.h>

#include <cerrno>
#include <cstdio>

#include "base/log.h"
#include "fs/scratch/scratch_operations.h"

namespace feedfs {
namespace {

constexpr int kMostRefusalsLogged = 20;

// The kernel has counted the lookup only if the reply reaches it.
int ReplyWithItem(fuse_req_t request, const Filesystem& fs, Scratch::Id id) {
  fuse_entry_param reply{};
  const int error = DescribeScratch(fs, id, reply);
  if (error != 0 || fuse_reply_entry(request, &reply) != 0) fs.scratch->Forget(id, 1);
  return error;
}

Result<int> RefusalOfName(Filesystem& fs, const Node& folder, const char* name) {
  if (folder.is_scratch()) return 0;
  if (folder.tree == nullptr || folder.HasViewsAt(name)) return EROFS;
  const Result<Entry> entry = folder.tree->catalog.Lookup(folder.entry, name);
  if (entry.status().code() == Code::kNotFound) return 0;
  FEEDFS_TRY(entry.status());
  return RefuseChange(fs, folder.With(*entry));
}

// The kernel looks at a name before it asks for a change, and holds its folder until the answer. So if a
// repeated request finds the change made, the predecessor has made it.
int UnlessGoneAlready(int error) { return error == ENOENT && IsRepeatedRequest() ? 0 : error; }

void MakeItem(fuse_req_t request, fuse_ino_t parent, const char* name, mode_t mode, const char* target) {
  Serve(request, parent, [&](Filesystem& fs, const Node& folder) -> Status {
    FEEDFS_ASSIGN(int error, RefusalOfName(fs, folder, name));
    if (S_ISCHR(mode) || S_ISBLK(mode)) error = EPERM;
    Scratch::Id id = 0;
    if (error == 0) error = fs.scratch->Make(ScratchFolderOf(folder), name, mode, target, id);
    if (error == EEXIST && IsRepeatedRequest()) {
      error = fs.scratch->Find(ScratchFolderOf(folder), name, id);
      if (error == 0 && !S_ISLNK(mode)) fs.scratch->SetMode(id, mode);
    }
    return RefuseIf(request, error != 0 ? error : ReplyWithItem(request, fs, id));
  });
}

void RemoveItem(fuse_req_t request, fuse_ino_t parent, const char* name) {
  Serve(request, parent, [&](Filesystem& fs, const Node& folder) -> Status {
    FEEDFS_ASSIGN(const int refusal, RefusalOfName(fs, folder, name));
    fuse_reply_err(request, refusal != 0
                                ? refusal
                                : UnlessGoneAlready(fs.scratch->Remove(ScratchFolderOf(folder), name)));
    return {};
  });
}

void RenameItem(fuse_req_t request, fuse_ino_t parent, const char* name, fuse_ino_t new_parent,
                const char* new_name, unsigned flags) {
  Serve(request, parent, [&](Filesystem& fs, const Node& from) -> Status {
    FEEDFS_ASSIGN(const Node to, fs.Find(new_parent));
    FEEDFS_ASSIGN(const int of_source, RefusalOfName(fs, from, name));
    FEEDFS_ASSIGN(int error, of_source != 0 ? of_source : RefusalOfName(fs, to, new_name));
    // The kernel itself has seen to RENAME_NOREPLACE.
    if ((flags & ~RENAME_NOREPLACE) != 0) error = EINVAL;
    if (error == 0)
      error =
          UnlessGoneAlready(fs.scratch->Rename(ScratchFolderOf(from), name, ScratchFolderOf(to), new_name));
    fuse_reply_err(request, error);
    return {};
  });
}

}  // namespace

Scratch::Folder ScratchFolderOf(const Node& folder) {
  if (folder.is_scratch()) return {.id = folder.entry.id};
  const std::string& view = folder.tree->view_name;
  return {.path = (view.empty() ? "" : fmt::format("{}/{}/", kViewsFolder, view)) +
                  *folder.tree->catalog.PathOf(folder.entry)};
}

int RefuseChange(Filesystem& fs, const Node& node) {
  if (node.tree != nullptr && fs.refused_changes++ < kMostRefusalsLogged) {
    LogWarning(
        "refused to change {}, which is the dataset's; to put another file in its place, "
        "leave it out with --where",
        node.tree->PathInMount(node.entry));
  }
  return EROFS;
}

int LookUpScratch(fuse_req_t request, const Filesystem& fs, const Node& folder, const char* name) {
  Scratch::Id id = 0;
  const int error = fs.scratch->Find(ScratchFolderOf(folder), name, id);
  return error != 0 ? error : ReplyWithItem(request, fs, id);
}

// The kernel makes these refusals itself, unless someone else has mounted it and has not said "ro".
void AddRefusalsOfChanges(fuse_lowlevel_ops& operations) {
  const auto refuse = [](fuse_req_t request, auto...) { fuse_reply_err(request, EROFS); };
  operations.mknod = refuse;
  operations.mkdir = refuse;
  operations.symlink = refuse;
  operations.link = refuse;
  operations.unlink = operations.rmdir = refuse;
  operations.rename = refuse;
  operations.setattr = refuse;
}

void AddScratchNameOperations(fuse_lowlevel_ops& operations) {
  // With no `create`, the kernel makes a file and then opens it.
  operations.mknod = [](fuse_req_t request, fuse_ino_t parent, const char* name, mode_t mode, dev_t) {
    MakeItem(request, parent, name, mode, nullptr);
  };
  operations.mkdir = [](fuse_req_t request, fuse_ino_t parent, const char* name, mode_t mode) {
    MakeItem(request, parent, name, mode | S_IFDIR, nullptr);
  };
  operations.symlink = [](fuse_req_t request, const char* target, fuse_ino_t parent, const char* name) {
    MakeItem(request, parent, name, S_IFLNK, target);
  };
  operations.link = [](fuse_req_t request, fuse_ino_t, fuse_ino_t, const char*) {
    fuse_reply_err(request, EPERM);
  };
  operations.unlink = operations.rmdir = RemoveItem;
  operations.rename = RenameItem;
}

}  // namespace feedfs
