// The files that users make in a mount. They lie in a local directory, each under its path in the mount.
//
// The kernel may have been told to send no opens, so there are no handles: an item is opened anew for each
// request, and only one that was removed is held open, until the kernel forgets it. A folder's names are read
// once and then kept in step, which gives a listing positions that outlast any change. All of that is
// handed over too, by scratch_handover.cpp.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <map>
#include <memory>
#include <unordered_map>

#include "base/handover.h"

namespace feedfs {

// Thread-safe; calls wait for the directory's disk. An int is 0 or an errno. No link is ever followed.
class Scratch {
 public:
  using Id = uint64_t;
  // A folder is an item; or with no id, one of the dataset's, which is on the disk only while it holds items.
  struct Folder {
    Id id = 0;
    std::string path;
  };
  struct Child {
    Id id = 0;
    std::string_view name;
    mode_t type = 0;
    uint64_t position = 0;  // Above 0, and rising through a listing.
  };

  // Creates `directory` if need be, and keeps other mounts from it; or goes on with the predecessor's.
  static Result<std::unique_ptr<Scratch>> Open(const std::string& directory, Handover& handover);
  const std::string& directory() const { return directory_; }
  const Fd& root() const { return root_; }

  // These two count a lookup, which Forget takes back.
  int Find(const Folder& folder, const std::string& name, Id& id);
  // `mode` has the type. `target` is a link's.
  int Make(const Folder& folder, const std::string& name, mode_t mode, const char* target, Id& id);
  void Forget(Id id, uint64_t lookups);
  int Remove(const Folder& folder, const std::string& name);
  int Rename(const Folder& from, const std::string& name, const Folder& to, const std::string& new_name);
  // Visits the children after `position` until that returns false. It must not call back.
  int List(const Folder& folder, uint64_t position, const std::function<bool(const Child&)>& visit);
  // No child has a later one as yet. One that replaces another takes over its position.
  uint64_t latest_position();
  int Describe(Id id, struct stat& info);
  int SetMode(Id id, mode_t mode);
  int Sync(const Folder& folder);
  // Opens an item whatever its mode, since the kernel has judged that.
  int OpenItem(Id id, int flags, Fd& file);

 private:
  struct Item {
    Id id = 0;
    mode_t type = 0;
    Item* parent = nullptr;  // Null for the root, and once it is removed.
    std::string name;
    uint64_t position = 0;
    uint64_t lookups = 0;
    Fd removed;  // From just before it is.
    bool loaded = false;
    std::map<std::string, Item*, std::less<>> by_name;
    std::map<uint64_t, Item*> by_position;
  };

  // A name leaves its folder: with its item, which goes elsewhere, or by that being removed.
  struct Move {
    Id from = 0;
    std::string name;
    Id removed = 0;  // Or replaced. These may be 0.
    Id moved = 0;
    Id to = 0;
    std::string new_name;
    uint64_t position = 0;
  };

  static constexpr Id kRoot = 1;

  Scratch(std::string directory, Fd root, Handover& handover);
  int Reach(const Item& item, Fd& handle) const;
  int Load(Item& folder) REQUIRES(mutex_);
  int Resolve(const Folder& folder, bool make, Item*& item) REQUIRES(mutex_);
  int ChildOf(const Folder& folder, const std::string& name, Item*& child) REQUIRES(mutex_);
  int Create(Item& folder, const std::string& name, mode_t mode, const char* target) REQUIRES(mutex_);
  static void Attach(Item& item, Item& folder, std::string name, uint64_t position);
  void Add(Item& folder, std::string name, mode_t type) REQUIRES(mutex_);
  static void Detach(Item& item);
  void Drop(Item& item) REQUIRES(mutex_);
  // `on_disk` makes the move there, and returns as a system call does.
  int Carry(const Move& move, const std::function<int()>& on_disk) REQUIRES(mutex_);
  void Apply(const Move& move) REQUIRES(mutex_);
  int Unlink(Item& item) REQUIRES(mutex_);
  void Prune(const Folder& folder) REQUIRES(mutex_);

  // In scratch_handover.cpp.
  void Record(const Item& item) REQUIRES(mutex_);
  // Erases an item that is of no more use, and otherwise records it.
  void Settle(Item& item) REQUIRES(mutex_);
  void RecordMove(const Move* under_way) REQUIRES(mutex_);
  void Inherit();

  const std::string directory_;
  const Fd root_;
  Handover& handover_;
  Mutex mutex_;
  std::unordered_map<Id, Item> items_ GUARDED_BY(mutex_);
  uint64_t latest_ GUARDED_BY(mutex_) = kRoot;  // Of ids and positions.
};

}  // namespace feedfs
