// Names and attributes. They come from the catalog, so none of this waits for the network.
#include <sys/statvfs.h>

#include "base/units.h"
#include "fs/filesystem.h"

namespace feedfs {
namespace {

void Lookup(fuse_req_t request, fuse_ino_t parent, const char* name) {
  Serve(request, parent, [&](Filesystem& fs, const Node& folder) {
    const Result<Entry> entry = fs.CatalogOf(folder).Lookup(folder.entry, name);
    if (!entry.ok() && entry.status().code() != Code::kNotFound) return entry.status();
    if (entry.ok() && !entry->is_folder) fs.attributes.NoteLookup();
    // Node id 0 is an absence that the kernel remembers, which ENOENT is not.
    const fuse_entry_param reply =
        entry.ok() ? fs.Describe({folder.slot, *entry}) : fuse_entry_param{.entry_timeout = kForever};
    fuse_reply_entry(request, &reply);
    return Status();
  });
}

void GetAttributes(fuse_req_t request, fuse_ino_t inode, fuse_file_info*) {
  Serve(request, inode, [&](const Filesystem& fs, const Node& node) {
    const fuse_entry_param reply = fs.Describe(node);
    fuse_reply_attr(request, &reply.attr, kForever);
    return Status();
  });
}

void GetTotals(fuse_req_t request, fuse_ino_t) {
  Serve(request, FUSE_ROOT_ID, [&](const Filesystem&, const Node& root) {
    struct statvfs totals {};
    totals.f_bsize = totals.f_frsize = 4 * kKiB;
    totals.f_blocks = RoundUp(root.entry.size, totals.f_frsize) / totals.f_frsize;
    totals.f_files = root.entry.end;
    totals.f_namemax = kMaxNameSize;
    fuse_reply_statfs(request, &totals);
    return Status();
  });
}

}  // namespace

void AddLookupOperations(fuse_lowlevel_ops& operations) {
  operations.lookup = Lookup;
  operations.getattr = GetAttributes;
  operations.statfs = GetTotals;
}

}  // namespace feedfs
