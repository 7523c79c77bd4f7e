// Folder listings. With readdirplus they carry attributes, which saves a lookup for each file.
#include <string>

#include "base/log.h"
#include "fs/scratch/scratch_operations.h"

namespace feedfs {
namespace {

// Positions in a listing. The one after a child is its `end` plus kAfterDots. In the mount's root they also
// hold the tree's slot, as a node id does, so that a listing ends in the snapshot that it began in.
constexpr off_t kAfterDot = 1;
constexpr off_t kAfterDots = 2;
// Scratch files follow the dataset's.
constexpr off_t kBeforeScratch = off_t{kScratchSlot} << kEntryBits;

class Listing {
 public:
  Listing(fuse_req_t request, size_t size, bool plus) : request_(request), buffer_(size, '\0'), plus_(plus) {}

  // False if it does not fit.
  bool Add(std::string_view name, const fuse_entry_param& entry, off_t next) {
    name_ = name;
    char* const place = buffer_.data() + used_;
    const size_t room = buffer_.size() - used_;
    const size_t size = plus_ ? fuse_add_direntry_plus(request_, place, room, name_.c_str(), &entry, next)
                              : fuse_add_direntry(request_, place, room, name_.c_str(), &entry.attr, next);
    if (size <= room) used_ += size;
    full_ = size > room;
    return !full_;
  }
  bool is_full() const { return full_; }
  void Reply() { fuse_reply_buf(request_, buffer_.data(), used_); }

 private:
  fuse_req_t request_;
  std::string buffer_;
  const bool plus_;
  std::string name_;
  size_t used_ = 0;
  bool full_ = false;
};

// `base` is added to positions.
Status Fill(Filesystem& fs, const Node& folder, off_t base, off_t position, bool describes,
            Listing& listing) {
  const Catalog& catalog = folder.tree->catalog;
  if (position < kAfterDot && !listing.Add(".", fs.Describe(folder), base + kAfterDot)) return {};
  if (position < kAfterDots) {
    FEEDFS_ASSIGN(const Entry parent, catalog.Get(folder.entry.parent));
    if (!listing.Add("..", fs.Describe(folder.With(parent)), base + kAfterDots)) return {};
  }
  const EntryId from = position <= kAfterDots ? folder.entry.id + 1 : position - kAfterDots;
  return catalog.ForEachChild(folder.entry, from, [&](const Entry& child) {
    fuse_entry_param entry = fs.Describe(folder.With(child));
    // Only its name, type and number.
    if (!describes || (!child.is_folder && !fs.attributes.Spend())) entry.ino = 0;
    return listing.Add(child.name, entry, base + static_cast<off_t>(child.end) + kAfterDots);
  });
}

Status FillRoot(Filesystem& fs, const Node& root, uint64_t handle, off_t position, Listing& listing) {
  const size_t slot = position == 0 ? root.slot : position >> kEntryBits;
  const auto base = static_cast<off_t>(slot << kEntryBits);
  fs.folders->NoteListing(handle, slot);
  FEEDFS_ASSIGN(const Node listed, fs.Find(slot, kRootEntry));
  // Attributes would have the kernel take an earlier snapshot's entries for the current ones.
  return Fill(fs, listed, base, std::max<off_t>(0, position - base), slot == root.slot, listing);
}

// With no attributes, so that no lookup has to be counted.
Status FillScratch(const Filesystem& fs, const Node& folder, off_t position, uint64_t last,
                   Listing& listing) {
  const auto add = [&](std::string_view name, mode_t type, Scratch::Id id, off_t next) {
    fuse_entry_param entry{};
    entry.attr.st_mode = type;
    entry.attr.st_ino = InodeOfScratch(id);
    return position >= next || listing.Add(name, entry, next);
  };
  if (folder.is_scratch() &&
      !(add(".", S_IFDIR, folder.entry.id, kAfterDot) && add("..", S_IFDIR, 0, kAfterDots)))
    return {};
  Status status;
  const int error = fs.scratch->List(
      ScratchFolderOf(folder), std::max<off_t>(0, position - kBeforeScratch),
      [&](const Scratch::Child& child) {
        if (child.position > last) return false;
        const Result<Entry> theirs =
            folder.is_scratch() ? NotFoundError("") : folder.tree->catalog.Lookup(folder.entry, child.name);
        if (theirs.ok() && !(theirs->is_folder && child.type == S_IFDIR))
          LogWarning("the dataset's " + folder.tree->PathInMount(*theirs) + " hides the one in --scratch");
        if (theirs.ok() || folder.HasViewsAt(child.name)) return true;
        if (theirs.status().code() != Code::kNotFound) status = theirs.status();
        return status.ok() &&
               add(child.name, child.type, child.id, kBeforeScratch + static_cast<off_t>(child.position));
      });
  return error != 0 ? ErrnoStatus(error, "cannot list its part of --scratch") : status;
}

// With no attributes, since those would open every view. A position is a hash of the name before it, so it
// stays valid whichever views come and go.
Status FillViews(const Filesystem& fs, uint64_t handle, off_t position, Listing& listing) {
  std::shared_ptr<const OpenFolders::ViewNames> names = fs.folders->ViewNamesOf(handle);
  if (!names || position == 0) {
    FEEDFS_ASSIGN(const std::vector<std::string> stored, fs.dataset->views().Names());
    OpenFolders::ViewNames fresh = {{kAfterDot, "."}, {kAfterDots, ".."}};
    for (const std::string& name : stored)
      fresh[kAfterDots + 1 + static_cast<off_t>(HashTo64(name) >> 2)] = name;
    names = std::make_shared<const OpenFolders::ViewNames>(std::move(fresh));
    fs.folders->SetViewNames(handle, names);
  }
  for (auto next = names->upper_bound(position); next != names->end(); ++next) {
    fuse_entry_param entry{};
    entry.attr.st_mode = S_IFDIR;
    entry.attr.st_ino = InodeNumberOfView(next->first <= kAfterDots ? "" : next->second);
    if (!listing.Add(next->second, entry, next->first)) break;
  }
  return {};
}

template <bool kPlus>
void ReadFolder(fuse_req_t request, fuse_ino_t inode, size_t size, off_t position, fuse_file_info* file) {
  Serve(request, inode, [&](Filesystem& fs, const Node& folder) {
    Listing listing(request, size, kPlus);
    if (inode == kViewsInode) {
      FEEDFS_TRY(FillViews(fs, file->fh, position, listing));
    } else {
      if (!folder.is_scratch() && position < kBeforeScratch) {
        FEEDFS_TRY(inode == FUSE_ROOT_ID ? FillRoot(fs, folder, file->fh, position, listing)
                                         : Fill(fs, folder, 0, position, true, listing));
      }
      const uint64_t last =
          fs.scratch ? fs.folders->LastScratchPosition(file->fh, fs.scratch->latest_position(), position == 0)
                     : 0;
      if (fs.scratch && !listing.is_full()) FEEDFS_TRY(FillScratch(fs, folder, position, last, listing));
    }
    listing.Reply();
    return Status();
  });
}

void CloseFolder(fuse_req_t request, fuse_ino_t, fuse_file_info* file) {
  if (file->fh != 0) static_cast<Filesystem*>(fuse_req_userdata(request))->folders->Close(file->fh);
  fuse_reply_err(request, 0);
}

void OpenFolder(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file) {
  // The kernel keeps one listing for all. If that were replaced, a reader who was halfway through it would
  // silently miss the rest.
  bool may_change = inode == kViewsInode || inode == FUSE_ROOT_ID;
  if (!may_change && !static_cast<Filesystem*>(fuse_req_userdata(request))->scratch) {
    file->keep_cache = file->cache_readdir = 1;
    return void(fuse_reply_open(request, file));
  }
  Serve(request, inode, [&](const Filesystem& fs, const Node& folder) {
    file->fh = CurrentRequest().unique;
    if (fs.scratch && inode != kViewsInode) {
      fs.folders->LastScratchPosition(file->fh, fs.scratch->latest_position(), true);
      // Listings of scratch files end at different places.
      may_change |= folder.is_scratch();
      fs.scratch->List(ScratchFolderOf(folder), 0, [&](const Scratch::Child&) {
        may_change = true;
        return false;
      });
    }
    file->keep_cache = file->cache_readdir = may_change ? 0 : 1;
    if (fuse_reply_open(request, file) != 0) fs.folders->Close(file->fh);
    return Status();
  });
}

}  // namespace

void AddReaddirOperations(fuse_lowlevel_ops& operations) {
  operations.opendir = OpenFolder;
  operations.releasedir = CloseFolder;
  operations.readdir = ReadFolder<false>;
  operations.readdirplus = ReadFolder<true>;
}

}  // namespace feedfs
