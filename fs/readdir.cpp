// Folder listings. With readdirplus they carry attributes, which saves a lookup for each file.
#include <string>

#include "fs/filesystem.h"

namespace feedfs {
namespace {

// The positions after "." and after "..". After a child comes its `end` plus the latter.
constexpr off_t kAfterDot = 1;
constexpr off_t kAfterDots = 2;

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
    return size <= room;
  }
  void Reply() { fuse_reply_buf(request_, buffer_.data(), used_); }

 private:
  fuse_req_t request_;
  std::string buffer_;
  const bool plus_;
  std::string name_;
  size_t used_ = 0;
};

Status Fill(Filesystem& fs, const Node& folder, off_t position, Listing& listing) {
  const Catalog& catalog = fs.CatalogOf(folder);
  if (position < kAfterDot && !listing.Add(".", fs.Describe(folder), kAfterDot)) return {};
  if (position < kAfterDots) {
    FEEDFS_ASSIGN(const Entry parent, catalog.Get(folder.entry.parent));
    if (!listing.Add("..", fs.Describe({folder.slot, parent}), kAfterDots)) return {};
  }
  const EntryId from = position <= kAfterDots ? folder.entry.id + 1 : position - kAfterDots;
  return catalog.ForEachChild(folder.entry, from, [&](const Entry& child) {
    fuse_entry_param entry = fs.Describe({folder.slot, child});
    if (!child.is_folder && !fs.attributes.Spend()) entry.ino = 0;  // Only its name, type and number.
    return listing.Add(child.name, entry, static_cast<off_t>(child.end) + kAfterDots);
  });
}

template <bool kPlus>
void ReadFolder(fuse_req_t request, fuse_ino_t inode, size_t size, off_t position, fuse_file_info*) {
  Serve(request, inode, [&](Filesystem& fs, const Node& folder) {
    Listing listing(request, size, kPlus);
    Status status = Fill(fs, folder, position, listing);
    if (status.ok()) listing.Reply();
    return status;
  });
}

void OpenFolder(fuse_req_t request, fuse_ino_t, fuse_file_info* file) {
  file->keep_cache = 1;
  file->cache_readdir = 1;
  fuse_reply_open(request, file);
}

}  // namespace

void AddReaddirOperations(fuse_lowlevel_ops& operations) {
  operations.opendir = OpenFolder;
  operations.readdir = ReadFolder<false>;
  operations.readdirplus = ReadFolder<true>;
}

}  // namespace feedfs
