#include "fs/scratch/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "base/text.h"

namespace feedfs {
namespace {

constexpr std::string_view kScratchKey = "scratch";
// A daemon that was just unmounted may take a moment to leave.
constexpr int kLockAttempts = 50;
constexpr std::chrono::milliseconds kLockPause(100);

int ErrnoOf(int result) { return result < 0 ? errno : 0; }

int Hold(int result, Fd& file) {
  if (result < 0) return errno;
  file = Fd(result);
  return 0;
}

}  // namespace

Scratch::Scratch(std::string directory, Fd root, Handover& handover)
    : directory_(std::move(directory)), root_(std::move(root)), handover_(handover) {
  items_[kRoot] = {.id = kRoot, .type = S_IFDIR};
}

Result<std::unique_ptr<Scratch>> Scratch::Open(const std::string& directory, Handover& handover) {
  if (HandoverItem* inherited = handover.Inherited(kScratchKey)) {
    std::unique_ptr<Scratch> scratch(new Scratch(directory, std::move(inherited->file), handover));
    scratch->Inherit();
    return scratch;
  }
  const Status made = MakeDirectories(directory);
  Result<Fd> root = made.ok() ? OpenFile(directory, O_RDONLY | O_DIRECTORY) : made;
  if (root.ok() && access(directory.c_str(), W_OK | X_OK) != 0) root = ErrnoStatus(errno, directory);
  if (!root.ok()) return root.status().Wrap("", "; choose another --scratch");
  for (int attempt = 1; ErrnoOf(flock(root->get(), LOCK_EX | LOCK_NB)) == EWOULDBLOCK; ++attempt) {
    if (attempt == kLockAttempts)
      return InvalidError("another mount has " + directory + "; give each its own --scratch");
    std::this_thread::sleep_for(kLockPause);
  }
  handover.Put(kScratchKey, "", root->get());
  return std::unique_ptr<Scratch>(new Scratch(directory, *std::move(root), handover));
}

int Scratch::Reach(const Item& item, Fd& handle) const {
  std::vector<const Item*> chain = {&item};
  while (chain.back()->parent != nullptr) chain.push_back(chain.back()->parent);
  const Fd& top = chain.back()->id == kRoot ? root_ : chain.back()->removed;
  chain.pop_back();
  int error = top.valid() ? Hold(fcntl(top.get(), F_DUPFD_CLOEXEC, 0), handle) : ENOENT;
  for (; error == 0 && !chain.empty(); chain.pop_back())
    error = Hold(openat(handle.get(), chain.back()->name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC), handle);
  return error;
}

int Scratch::Load(Item& folder) {
  if (folder.loaded) return 0;
  Fd handle;
  if (const int error = Reach(folder, handle)) return error;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(handle.ProcPath().c_str()), closedir);
  if (stream == nullptr) return errno;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(stream.get());  // NOLINT(concurrency-mt-unsafe): the stream is private.
    if (entry == nullptr) break;
    const std::string name = entry->d_name;
    struct stat info {};
    info.st_mode = DTTOIF(entry->d_type);
    if (entry->d_type == DT_UNKNOWN && fstatat(handle.get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0)
      return errno;
    if (name != "." && name != ".." && !folder.by_name.contains(name))
      Add(folder, name, info.st_mode & S_IFMT);
  }
  folder.loaded = errno == 0;
  return errno;
}

int Scratch::Resolve(const Folder& folder, bool make, Item*& item) {
  item = &items_.at(folder.id == 0 ? kRoot : folder.id);
  for (const std::string_view name : Split(folder.path, '/')) {
    if (name.empty() || name == ".") continue;
    if (const int error = Load(*item)) return error;
    if (!item->by_name.contains(name)) {
      if (const int error = make ? Create(*item, std::string(name), S_IFDIR | S_IRWXU, nullptr) : ENOENT)
        return error;
    }
    item = item->by_name.find(name)->second;
    if (item->type != S_IFDIR) return make ? ENOTDIR : ENOENT;
  }
  return Load(*item);
}

int Scratch::ChildOf(const Folder& folder, const std::string& name, Item*& child) {
  if (const int error = Resolve(folder, false, child)) return error;
  if (!child->by_name.contains(name)) return ENOENT;
  child = child->by_name.at(name);
  return 0;
}

void Scratch::Attach(Item& item, Item& folder, std::string name, uint64_t position) {
  item.parent = &folder;
  item.name = std::move(name);
  item.position = position;
  folder.by_name[item.name] = folder.by_position[item.position] = &item;
}

void Scratch::Add(Item& folder, std::string name, mode_t type) {
  const Id id = ++latest_;
  Attach(items_[id] = {.id = id, .type = type}, folder, std::move(name), id);
  Record(items_.at(id));
}

void Scratch::Detach(Item& item) {
  item.parent->by_name.erase(item.name);
  item.parent->by_position.erase(item.position);
  item.parent = nullptr;
}

void Scratch::Drop(Item& item) {
  if (item.parent != nullptr) Detach(item);
  // A folder has children still only if they were removed behind the mount's back.
  for (const auto& [name, child] : std::exchange(item.by_name, {})) {
    child->parent = nullptr;
    Record(*child);
  }
  item.by_position.clear();
  Settle(item);
}

int Scratch::Carry(const Move& move, const std::function<int()>& on_disk) {
  if (move.removed != 0) {
    Item& item = items_.at(move.removed);
    Reach(item, item.removed);
    Record(item);
  }
  RecordMove(&move);
  const int error = ErrnoOf(on_disk());
  if (error == 0) Apply(move);
  RecordMove(nullptr);
  return error;
}

// Doing it twice does no harm.
void Scratch::Apply(const Move& move) {
  if (items_.contains(move.removed)) Drop(items_.at(move.removed));
  if (move.moved == 0) return;
  Item& item = items_.at(move.moved);
  Detach(item);
  Attach(item, items_.at(move.to), move.new_name, move.position);
  Record(item);
}

int Scratch::Unlink(Item& item) {
  Fd above;
  if (const int error = Reach(*item.parent, above)) return error;
  return Carry({.from = item.parent->id, .name = item.name, .removed = item.id}, [&] {
    return unlinkat(above.get(), item.name.c_str(), item.type == S_IFDIR ? AT_REMOVEDIR : 0);
  });
}

int Scratch::Create(Item& folder, const std::string& name, mode_t mode, const char* target) {
  Fd handle;
  if (const int error = Reach(folder, handle)) return error;
  const int at = handle.get();
  const int made = S_ISLNK(mode)   ? symlinkat(target, at, name.c_str())
                   : S_ISDIR(mode) ? mkdirat(at, name.c_str(), S_IRWXU)
                                   : mknodat(at, name.c_str(), mode & S_IFMT, 0);
  if (made != 0) return errno;
  if (folder.by_name.contains(name)) Drop(*folder.by_name.at(name));
  Add(folder, name, mode & S_IFMT);
  folder.by_name.at(name)->loaded = true;
  // Past the daemon's own umask. Some disks have no modes.
  if (!S_ISLNK(mode)) fchmodat(at, name.c_str(), mode & ACCESSPERMS, 0);
  return 0;
}

// Left there, it would be an empty class in a later mount that lacks it.
void Scratch::Prune(const Folder& folder) {
  Item* item = nullptr;
  if (folder.id != 0 || Resolve(folder, false, item) != 0) return;
  while (item->parent != nullptr && item->by_name.empty() &&
         Unlink(*std::exchange(item, item->parent)) == 0) {
  }
}

int Scratch::Find(const Folder& folder, const std::string& name, Id& id) {
  const Lock lock(mutex_);
  Item* item = nullptr;
  if (const int error = ChildOf(folder, name, item)) return error;
  ++item->lookups;
  Record(*item);
  id = item->id;
  return 0;
}

int Scratch::Make(const Folder& folder, const std::string& name, mode_t mode, const char* target, Id& id) {
  const Lock lock(mutex_);
  Item* parent = nullptr;
  if (const int error = Resolve(folder, true, parent)) return error;
  if (const int error = Create(*parent, name, mode, target)) {
    Prune(folder);
    return error;
  }
  Item& item = *parent->by_name.at(name);
  item.lookups = 1;
  Record(item);
  id = item.id;
  return 0;
}

void Scratch::Forget(Id id, uint64_t lookups) {
  const Lock lock(mutex_);
  Item& item = items_.at(id);
  item.lookups -= lookups;
  Settle(item);
}

int Scratch::Remove(const Folder& folder, const std::string& name) {
  const Lock lock(mutex_);
  Item* item = nullptr;
  if (const int error = ChildOf(folder, name, item)) return error;
  if (const int error = Unlink(*item)) return error;
  Prune(folder);
  return 0;
}

int Scratch::Rename(const Folder& from, const std::string& name, const Folder& to,
                    const std::string& new_name) {
  const Lock lock(mutex_);
  Item* item = nullptr;
  Item* parent = nullptr;
  Fd old_place;
  Fd new_place;
  if (const int error = ChildOf(from, name, item)) return error;
  if (const int error = Resolve(to, true, parent)) return error;
  int error = Reach(*item->parent, old_place);
  if (error == 0) error = Reach(*parent, new_place);
  Item* other = parent->by_name.contains(new_name) ? parent->by_name.at(new_name) : nullptr;
  if (error == 0 && other != item) {
    const uint64_t position = other != nullptr         ? other->position
                              : parent == item->parent ? item->position
                                                       : ++latest_;
    error = Carry(
        {item->parent->id, name, other != nullptr ? other->id : 0, item->id, parent->id, new_name, position},
        [&] { return renameat(old_place.get(), name.c_str(), new_place.get(), new_name.c_str()); });
  }
  Prune(error == 0 ? from : to);
  return error;
}

int Scratch::List(const Folder& folder, uint64_t position, const std::function<bool(const Child&)>& visit) {
  const Lock lock(mutex_);
  Item* item = nullptr;
  if (const int error = Resolve(folder, false, item)) return error == ENOENT ? 0 : error;
  for (auto next = item->by_position.upper_bound(position); next != item->by_position.end(); ++next) {
    const Item& child = *next->second;
    if (!visit({child.id, child.name, child.type, child.position})) break;
  }
  return 0;
}

uint64_t Scratch::latest_position() {
  const Lock lock(mutex_);
  return latest_;
}

// Under the mutex, like the next, since OpenItem may widen a mode for a moment.
int Scratch::Describe(Id id, struct stat& info) {
  const Lock lock(mutex_);
  Fd handle;
  const int error = Reach(items_.at(id), handle);
  return error != 0 ? error : ErrnoOf(fstat(handle.get(), &info));
}

int Scratch::SetMode(Id id, mode_t mode) {
  const Lock lock(mutex_);
  Fd handle;
  const int error = Reach(items_.at(id), handle);
  return error != 0 ? error : ErrnoOf(chmod(handle.ProcPath().c_str(), mode & ACCESSPERMS));
}

int Scratch::Sync(const Folder& folder) {
  Lock lock(mutex_);
  Item* item = nullptr;
  if (const int error = Resolve(folder, false, item)) return error == ENOENT ? 0 : error;
  Fd handle;
  if (const int error = Reach(*item, handle)) return error;
  lock.unlock();
  const int error = Hold(openat(handle.get(), ".", O_RDONLY | O_CLOEXEC), handle);
  return error != 0 ? error : ErrnoOf(fsync(handle.get()));
}

int Scratch::OpenItem(Id id, int flags, Fd& file) {
  const Lock lock(mutex_);
  if (const int error = Reach(items_.at(id), file); error != 0 || flags == O_PATH) return error;
  const Fd handle = std::exchange(file, {});
  const std::string path = handle.ProcPath();
  const auto reopen = [&] { return Hold(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK), file); };
  int error = reopen();
  if (struct stat info{}; error == EACCES && fstat(handle.get(), &info) == 0 &&
                          chmod(path.c_str(), info.st_mode | S_IRUSR | S_IWUSR) == 0) {
    error = reopen();
    chmod(path.c_str(), info.st_mode);
  }
  return error;
}

}  // namespace feedfs
