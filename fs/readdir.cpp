// Folder listings. With readdirplus they carry attributes, which saves a lookup for each file.
#include <string>

#include "base/log.h"
#include "fs/scratch/scratch_operations.h"

namespace feedfs {
namespace {

// Offsets in a listing. The one after a child is its `end` plus kAfterDots.
constexpr off_t kAfterDot = 1;
constexpr off_t kAfterDots = 2;
// Scratch files follow the dataset's.
constexpr off_t kBeforeScratch = off_t{1} << (kEntryBits + 1);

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

Status Fill(Filesystem& fs, const Node& folder, off_t position, Listing& listing) {
  const Catalog& catalog = folder.tree->catalog;
  if (position < kAfterDot && !listing.Add(".", fs.Describe(folder), kAfterDot)) return {};
  if (position < kAfterDots) {
    FEEDFS_ASSIGN(const Entry parent, catalog.Get(folder.entry.parent));
    if (!listing.Add("..", fs.Describe(folder.With(parent)), kAfterDots)) return {};
  }
  const EntryId from = position <= kAfterDots ? folder.entry.id + 1 : position - kAfterDots;
  return catalog.ForEachChild(folder.entry, from, [&](const Entry& child) {
    fuse_entry_param entry = fs.Describe(folder.With(child));
    if (!child.is_folder && !fs.attributes.Spend()) entry.ino = 0;  // Only its name, type and number.
    return listing.Add(child.name, entry, static_cast<off_t>(child.end) + kAfterDots);
  });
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

// What an open folder holds, where it needs to.
struct OpenedFolder {
  // Of .views: the names that it had then, with the dots first, so that positions stay valid.
  std::vector<std::string> view_names;
  // Later scratch files are not listed, or a loop that writes one for each entry might never end.
  std::atomic<uint64_t> last_position = 0;
};

OpenedFolder* HeldBy(const fuse_file_info* file) {
  return reinterpret_cast<OpenedFolder*>(file->fh);  // NOLINT(performance-no-int-to-ptr)
}

// With no attributes, since those would open every view.
void FillViews(const std::vector<std::string>& names, off_t position, Listing& listing) {
  for (; position >= 0 && static_cast<size_t>(position) < names.size(); ++position) {
    fuse_entry_param entry{};
    entry.attr.st_mode = S_IFDIR;
    entry.attr.st_ino = InodeNumberOfView(position < kAfterDots ? "" : names[position]);
    if (!listing.Add(names[position], entry, position + 1)) break;
  }
}

template <bool kPlus>
void ReadFolder(fuse_req_t request, fuse_ino_t inode, size_t size, off_t position, fuse_file_info* file) {
  Serve(request, inode, [&](Filesystem& fs, const Node& folder) {
    Listing listing(request, size, kPlus);
    if (inode == kViewsInode) {
      FillViews(HeldBy(file)->view_names, position, listing);
    } else {
      if (!folder.is_scratch() && position < kBeforeScratch) FEEDFS_TRY(Fill(fs, folder, position, listing));
      if (fs.scratch && position == 0) HeldBy(file)->last_position = fs.scratch->latest_position();
      if (fs.scratch && !listing.is_full())
        FEEDFS_TRY(FillScratch(fs, folder, position, HeldBy(file)->last_position, listing));
    }
    listing.Reply();
    return Status();
  });
}

void CloseFolder(fuse_req_t request, fuse_ino_t, fuse_file_info* file) {
  delete HeldBy(file);
  fuse_reply_err(request, 0);
}

void OpenFolder(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file) {
  if (inode != kViewsInode && !static_cast<Filesystem*>(fuse_req_userdata(request))->scratch) {
    file->keep_cache = file->cache_readdir = 1;
    return void(fuse_reply_open(request, file));
  }
  Serve(request, inode, [&](const Filesystem& fs, const Node& folder) -> Status {
    auto held = std::make_unique<OpenedFolder>();
    if (inode == kViewsInode) {
      FEEDFS_ASSIGN(held->view_names, fs.dataset->views().Names());
      held->view_names.insert(held->view_names.begin(), {".", ".."});
    } else {
      // Listings of scratch files end at different places, so the kernel cannot keep one for all.
      held->last_position = fs.scratch->latest_position();
      bool has_any = folder.is_scratch();
      fs.scratch->List(ScratchFolderOf(folder), 0, [&](const Scratch::Child&) {
        has_any = true;
        return false;
      });
      file->keep_cache = file->cache_readdir = has_any ? 0 : 1;
    }
    file->fh = reinterpret_cast<uint64_t>(held.release());
    if (fuse_reply_open(request, file) != 0) delete HeldBy(file);
    return {};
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
