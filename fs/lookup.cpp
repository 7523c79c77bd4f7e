// Names and attributes. They come from the catalog, so none of this waits for a source.
#include <sys/statvfs.h>

#include <cerrno>

#include "base/units.h"
#include "fs/scratch/scratch_operations.h"

namespace feedfs {
namespace {

// How soon a view that was removed or replaced is noticed, if the command that did so cannot tell the daemon.
constexpr double kViewTimeout = 1;

Status LookUpView(fuse_req_t request, Filesystem& fs, const char* name) {
  const Result<size_t> slot = fs.dataset->views().Find(name);
  if (slot.status().code() == Code::kNotFound) {
    fuse_reply_err(request, ENOENT);
    return {};
  }
  FEEDFS_TRY(slot.status());
  FEEDFS_ASSIGN(const Node root, fs.Find(*slot, kRootEntry));
  fuse_entry_param reply = fs.Describe(root);
  reply.entry_timeout = kViewTimeout;
  fuse_reply_entry(request, &reply);
  return {};
}

void Forget(fuse_req_t request, fuse_ino_t inode, uint64_t lookups) {
  const auto& fs = *static_cast<Filesystem*>(fuse_req_userdata(request));
  if (IsScratchInode(inode)) fs.scratch->Forget(EntryOf(inode), lookups);
  fuse_reply_none(request);
}

void Lookup(fuse_req_t request, fuse_ino_t parent, const char* name) {
  Serve(request, parent, [&](Filesystem& fs, const Node& folder) {
    if (folder.is_scratch()) return RefuseIf(request, LookUpScratch(request, fs, folder, name));
    if (folder.tree == nullptr) return LookUpView(request, fs, name);
    const Result<Entry> entry = folder.tree->catalog.Lookup(folder.entry, name);
    if (!entry.ok() && entry.status().code() != Code::kNotFound) return entry.status();
    if (entry.ok() && !entry->is_folder) fs.attributes.NoteLookup();
    if (!entry.ok() && fs.dataset->views().IsRetired(folder.slot)) fs.names.Note(parent, name);
    // Node id 0 is an absence that the kernel remembers, which ENOENT is not.
    fuse_entry_param reply{.entry_timeout = fs.OtherNamesTimeout()};
    if (entry.ok()) {
      reply = fs.Describe(folder.With(*entry));
    } else if (folder.HasViewsAt(name)) {
      reply = fs.Describe(*fs.Find(kViewsInode));
    } else if (const int error = fs.scratch ? LookUpScratch(request, fs, folder, name) : ENOENT;
               error != ENOENT) {
      return RefuseIf(request, error);
    }
    fuse_reply_entry(request, &reply);
    if (entry.ok() && !entry->is_folder) fs.busy_poll.ForNextRequest();
    return Status();
  });
}

void GetAttributes(fuse_req_t request, fuse_ino_t inode, fuse_file_info*) {
  Serve(request, inode, [&](const Filesystem& fs, const Node& node) {
    fuse_entry_param reply = node.is_scratch() ? fuse_entry_param() : fs.Describe(node);
    const int error = node.is_scratch() ? DescribeScratch(fs, node.entry.id, reply) : 0;
    if (error == 0) fuse_reply_attr(request, &reply.attr, kForever);
    return RefuseIf(request, error);
  });
}

void GetTotals(fuse_req_t request, fuse_ino_t) {
  Serve(request, FUSE_ROOT_ID, [&](const Filesystem& fs, const Node& root) {
    struct statvfs totals {};
    // Programs look for room before they write.
    if (!fs.scratch || fstatvfs(fs.scratch->root().get(), &totals) != 0 || totals.f_frsize == 0)
      totals.f_bsize = totals.f_frsize = 4 * kKiB;
    totals.f_blocks += RoundUp(root.entry.size, totals.f_frsize) / totals.f_frsize;
    totals.f_files += root.entry.end;
    totals.f_namemax = kMaxNameSize;
    fuse_reply_statfs(request, &totals);
    return Status();
  });
}

}  // namespace

void AddLookupOperations(fuse_lowlevel_ops& operations) {
  operations.lookup = Lookup;
  operations.forget = Forget;
  operations.getattr = GetAttributes;
  operations.statfs = GetTotals;
}

}  // namespace feedfs
