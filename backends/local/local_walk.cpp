#include "backends/local/local_walk.h"

#include <dirent.h>

#include <cerrno>
#include <map>
#include <memory>
#include <vector>

#include "backends/listing/crawl.h"
#include "base/clock.h"
#include "base/coding.h"
#include "base/hash.h"
#include "base/mutex.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr size_t kThreads = 32;
constexpr size_t kNamesPerTask = 128;
// Links to folders that hold links to folders multiply. Past the first few in a path, these bound how often
// links are followed again.
constexpr int kFreeLinks = 2;
constexpr uint64_t kMostRepeatsOfLink = 1000;
constexpr uint64_t kMostRepeats = 100'000;

struct Folder {
  std::string path;  // Relative to the root; empty, or ending in a slash.
  dev_t device;
  ino_t inode;
  int64_t mtime_ns;
  std::shared_ptr<const Folder> parent;
  int links = 0;  // That its path goes through.
};

ListedObject Describe(std::string path, const struct stat& info) {
  ListedObject object{.path = std::move(path),
                      .mtime_ns = NanosecondsOf(info.st_mtim.tv_sec, info.st_mtim.tv_nsec)};
  if (S_ISREG(info.st_mode)) {
    object.version = LocalVersion(info);
    object.size = info.st_size;
    // Links, hard or symbolic, lead to one file. Some filesystems make inode numbers up, so the times count
    // too.
    object.content = HashTo64(Encoder().Varint(info.st_dev).Varint(info.st_ino).Raw(object.version).bytes());
  }
  return object;
}

bool IsAncestor(const Folder* folder, const struct stat& info) {
  for (; folder != nullptr; folder = folder->parent.get()) {
    if (folder->device == info.st_dev && folder->inode == info.st_ino) return true;
  }
  return false;
}

bool HasVanished(int error) { return error == ENOENT || error == ENOTDIR; }

Status ListFailure(int error, const std::string& path) {
  return ErrnoStatus(error, "cannot list " + path).Wrap("", "; check the path and its permissions");
}

class Walker {
 public:
  Walker(std::string root, std::span<const OwnDirectory> own, ListSink& sink)
      : root_(std::move(root)), wanted_(sink.wanted_prefix()), crawl_(sink, {}, kThreads) {
    for (const OwnDirectory& directory : own) {
      if (struct stat info{}; stat(directory.path.c_str(), &info) == 0)
        own_.emplace(std::pair(info.st_dev, info.st_ino), directory);
    }
  }

  Status Run(const struct stat& root) {
    return crawl_.Run([&] {
      return ReadNames(std::make_shared<Folder>(Folder{"", root.st_dev, root.st_ino, 0, nullptr}));
    });
  }

 private:
  void Enter(std::shared_ptr<const Folder> folder) {
    crawl_.Add([this, folder = std::move(folder)] { return ReadNames(folder); });
  }

  Status ReadNames(const std::shared_ptr<const Folder>& folder) {
    const std::string path = root_ + folder->path;
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(path.c_str()), closedir);
    if (stream == nullptr) return folder->parent && HasVanished(errno) ? Status() : ListFailure(errno, path);
    if (const auto own = own_.find({folder->device, folder->inode}); own != own_.end())
      return own->second.Refusal(root_);
    if (const ListedObject self{.path = folder->path, .mtime_ns = folder->mtime_ns}; folder->parent)
      FEEDFS_TRY(crawl_.Emit({&self, 1}));
    std::vector<std::string> names;
    while (true) {
      errno = 0;
      const dirent* entry = readdir(stream.get());
      if (entry == nullptr) return errno == 0 ? Examine(folder, names) : ListFailure(errno, path);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      if (names.size() == kNamesPerTask)
        crawl_.Add([this, folder, batch = std::exchange(names, {})] { return Examine(folder, batch); });
    }
  }

  Status Examine(const std::shared_ptr<const Folder>& folder, const std::vector<std::string>& names) {
    std::vector<ListedObject> objects;
    for (const std::string& name : names) {
      const std::string path = folder->path + name;
      if (!path.starts_with(wanted_) && !wanted_.starts_with(path + "/")) continue;
      struct stat info {};
      const std::string whole = root_ + path;
      bool found = lstat(whole.c_str(), &info) == 0;
      if (!found && HasVanished(errno)) continue;
      const bool is_link = found && S_ISLNK(info.st_mode);
      if (is_link) found = stat(whole.c_str(), &info) == 0;
      if (!found && !HasVanished(errno) && errno != ELOOP) return ListFailure(errno, whole);
      if (found && S_ISREG(info.st_mode)) {
        objects.push_back(Describe(path, info));
      } else if (found && S_ISDIR(info.st_mode) && !IsAncestor(folder.get(), info)) {
        if (is_link && folder->links >= kFreeLinks) FEEDFS_TRY(CountLink(*folder, name));
        Enter(
            std::make_shared<Folder>(Folder{path + "/", info.st_dev, info.st_ino, Describe("", info).mtime_ns,
                                            folder, folder->links + (is_link ? 1 : 0)}));
      } else {
        objects.push_back({.path = path, .readable = false});
      }
    }
    return crawl_.Emit(objects);
  }

  Status CountLink(const Folder& folder, const std::string& name) {
    const Lock lock(mutex_);
    const uint64_t repeats = links_[{folder.device, folder.inode, name}]++;
    repeats_ += repeats > 0 ? 1 : 0;
    if (repeats <= kMostRepeatsOfLink && repeats_ <= kMostRepeats) return {};
    return InvalidError(
        "links to folders, such as {}{}{}, multiply beyond the limit of {} paths through one link or "
        "{} through all; remove some, or take a folder without them",
        root_, folder.path, name, FormatCount(kMostRepeatsOfLink), FormatCount(kMostRepeats));
  }

  const std::string root_;
  const std::string wanted_;
  std::map<std::pair<dev_t, ino_t>, OwnDirectory> own_;
  Mutex mutex_;
  std::map<std::tuple<dev_t, ino_t, std::string>, uint64_t> links_
      GUARDED_BY(mutex_);  // How often each has been followed.
  uint64_t repeats_ GUARDED_BY(mutex_) = 0;
  Crawl crawl_;
};

}  // namespace

Status OwnDirectory::Refusal(const std::string& source) const {
  return InvalidError(
      "{} lies in the source {}, which would show feedfs's own files as data; choose "
      "another {}, or a folder below as the source",
      path, source, flag);
}

std::string LocalVersion(const struct stat& info) {
  return fmt::format("{:x}.{:x} {:x}.{:x}", info.st_mtim.tv_sec, info.st_mtim.tv_nsec, info.st_ctim.tv_sec,
                     info.st_ctim.tv_nsec);
}

Result<std::string> WalkLocalPath(const std::string& path, std::span<const OwnDirectory> own,
                                  ListSink& sink) {
  struct stat info {};
  if (stat(path.c_str(), &info) != 0) {
    if (errno != ENOENT) return ListFailure(errno, path);
    return NotFoundError(path + " does not exist; check the path, or write s3://bucket/prefix for a bucket");
  }
  if (S_ISDIR(info.st_mode)) {
    std::string root = path == "/" ? path : path + "/";
    sink.NoteRoot(root);
    FEEDFS_TRY(Walker(root, own, sink).Run(info));
    return root;
  }
  if (!S_ISREG(info.st_mode)) return InvalidError(path + " is neither a folder nor a file; name one");
  const ListedObject object = Describe(std::string(NameOf(path)), info);
  FEEDFS_TRY(sink.Add({&object, 1}));
  return std::string(FolderOf(path));
}

}  // namespace feedfs
