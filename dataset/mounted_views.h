// The stored views that a mount shows under .views: those that read only from within its own sources.
//
// A view is opened when it is first looked up, and the mount then keeps that version through refreshes, so a
// running job's files stay as they are. Removing or replacing the view ends that.
//
// Only views in use are open. Of the others the mount keeps a mapping of the file, which holds no descriptor
// and no thread, and lets the same version be opened again. That goes too once the view has been removed or
// replaced and the kernel has forgotten it.
#pragma once

#include <map>
#include <memory>

#include "base/sharded.h"
#include "base/timers.h"
#include "dataset/tree.h"
#include "views/store/view_store.h"

namespace feedfs {

// Thread-safe; calls may wait for the data directory's disk.
class MountedViews {
 public:
  // One of the mount's sources. There may be two for one number: as a view stored it, and as it is reached
  // now.
  struct Reach {
    Origin origin;
    uint32_t number;     // In the Fetcher's SourceSet.
    SourceAddress live;  // Of that source.
  };

  MountedViews(std::optional<ViewStore> store, std::vector<Reach> reaches, Fetcher& fetcher, ClusterNode node)
      : store_(std::move(store)), reaches_(std::move(reaches)), fetcher_(fetcher), node_(node) {}
  ~MountedViews() { Stop(); }

  Result<std::vector<std::string>> Names();
  // The slot of the view that has this name now. It stays that view's until each Find has been forgotten.
  // kNotFound means that there is no such view.
  Result<size_t> Find(const std::string& name);
  void Forget(size_t slot, uint64_t finds);
  // The result is to be held for one request, until that is answered.
  Result<std::shared_ptr<Tree>> Open(size_t slot);
  // The view of this name may have been removed or replaced.
  void NoteChange(const std::string& name);
  // The views that are in use.
  std::vector<std::shared_ptr<Tree>> Opened();

  // Stops the views' prefetching. No Find or Open may follow.
  void Stop();

 private:
  // The version of a view that has a slot.
  struct Version {
    std::string name;
    Mapping file;
    std::shared_ptr<Tree> open;  // Null while it is closed.
    uint64_t finds = 0;          // That have not been forgotten.
    uint64_t uses = 0;
    TimePoint last_used = Clock::now();
  };

  // The views that a thread has opened since the last sweep, which it finds again without the table's lock.
  struct alignas(kCacheLine) Recent {
    struct Item {
      std::shared_ptr<Tree> tree;
      uint64_t uses = 0;
      TimePoint last_used;
    };
    Mutex mutex;  // Taken last.
    std::map<size_t, Item> by_slot GUARDED_BY(mutex);
  };

  // What is known of the file that has a name.
  struct Known {
    std::string file_version;
    uint64_t id = 0;
    bool belongs = false;
  };

  // Null if the mount does not reach it.
  const Reach* ReachOf(const Origin& origin) const;
  std::shared_ptr<Tree> NewTree(std::shared_ptr<Catalog> view, const std::string& name) const;
  Result<bool> Inspect(const std::string& name, bool open) REQUIRES(disk_mutex_);
  Status AddVersion(const std::string& name, std::shared_ptr<Catalog> view) REQUIRES(disk_mutex_);
  Result<std::shared_ptr<Catalog>> Reopen(const Version& version) const REQUIRES(disk_mutex_);
  std::optional<size_t> CountFind(const std::string& name) REQUIRES(mutex_);
  std::shared_ptr<Tree> Use(size_t slot, Version& version) REQUIRES(mutex_);
  void CollectRecent() REQUIRES(mutex_);
  void SweepAfter(Duration wait) REQUIRES(mutex_);
  std::vector<std::shared_ptr<Tree>> TakeUnused() REQUIRES(mutex_);

  const std::optional<ViewStore> store_;  // None if the user has no data directory.
  const std::vector<Reach> reaches_;
  Fetcher& fetcher_;
  const ClusterNode node_;

  Mutex disk_mutex_;  // Held while reading the data directory. Taken first.
  std::map<std::string, Known> known_ GUARDED_BY(disk_mutex_);

  Mutex mutex_;
  std::map<size_t, Version> versions_ GUARDED_BY(mutex_);   // By slot.
  std::map<std::string, size_t> slots_ GUARDED_BY(mutex_);  // Of the version that each name leads to.
  size_t latest_slot_ GUARDED_BY(mutex_) = 0;
  TimePoint next_sweep_ GUARDED_BY(mutex_) = TimePoint::max();
  bool stopping_ GUARDED_BY(mutex_) = false;
  Sharded<Recent> recent_;
  Timers sweeper_{"feedfs-views"};  // Last, since its tasks use the rest.
};

}  // namespace feedfs
