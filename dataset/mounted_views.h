// A mount's trees other than its root: the stored views under .views, which are those that read only from
// within its own sources; and the roots that a refresh has replaced.
//
// A view is opened when it is first looked up, and the mount then keeps that version, so a running job's
// files stay as they are. Removing or replacing the view ends that, as does refreshing the mount. A tree that
// no name leads to is *retired*, and is freed once the kernel has nothing of it.
//
// Only views in use are open. Of the others the mount keeps a mapping of the file, which holds no descriptor
// and no thread, and lets the same version be opened again.
#pragma once

#include <map>
#include <memory>

#include "base/sharded.h"
#include "base/timers.h"
#include "dataset/kept_trees.h"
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

  // A retired tree, as the kernel is asked about it.
  struct Retired {
    size_t slot = 0;
    bool is_root = false;
    std::shared_ptr<Tree> open;  // Null for a view that is closed.
    // It has been used and is idle now. The kernel would keep the names that were looked up, and so the tree.
    bool to_forget = false;
    EntryId first_held =
        kRootEntry + 1;  // Of a root's top entries. It is kept from one question to the next.
  };
  using KernelHas = std::function<bool(Retired& tree)>;

  MountedViews(std::optional<ViewStore> store, std::vector<Reach> reaches, Fetcher& fetcher, ClusterNode node,
               Handover& handover, size_t root_slot)
      : store_(std::move(store)),
        reaches_(std::move(reaches)),
        fetcher_(fetcher),
        node_(node),
        handover_(handover),
        root_slot_(root_slot),
        latest_slot_(root_slot) {}
  ~MountedViews() { Stop(); }
  // One that cannot be read any more fails when it is used.
  void Inherit(size_t slot, const KeptTree& tree);
  // Until then, no retired tree is freed. It is called on a thread of this object's, and never after Stop.
  void AskKernelWith(KernelHas kernel_has);

  Result<std::vector<std::string>> Names();
  // The slot of the view that has this name now. kNotFound means that there is no such view.
  Result<size_t> Find(const std::string& name);
  // The result is to be held for one request, until that is answered.
  Result<std::shared_ptr<Tree>> Open(size_t slot);
  // The view of this name may have been removed or replaced.
  void NoteChange(const std::string& name);
  bool has_retired() const { return retired_ > 0; }
  bool IsRetired(size_t slot);
  // The trees that are in use.
  std::vector<std::shared_ptr<Tree>> Opened();

  // Stops the views' prefetching. No Find or Open may follow.
  void Stop();

 private:
  // A tree that has a slot.
  struct Version {
    std::string name;  // Empty for a root, which is never closed.
    uint64_t view_id = 0;
    Mapping file;
    std::shared_ptr<Tree> open;  // Null while it is closed.
    int reopening = 0;
    uint64_t uses = 0;
    TimePoint last_used = Clock::now();

    // Once it is retired.
    bool is_retired = false;
    std::optional<uint64_t> uses_when_forgotten;
    Duration idle_before_forgetting{};
    EntryId first_held = kRootEntry + 1;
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
  Result<std::shared_ptr<Tree>> NewTree(std::shared_ptr<Catalog> view, const std::string& name) const;
  Result<bool> Inspect(const std::string& name, bool open) REQUIRES(disk_mutex_);
  Status AddVersion(const std::string& name, uint64_t id, std::shared_ptr<Catalog> view)
      REQUIRES(disk_mutex_);
  Result<std::shared_ptr<Catalog>> Reopen(const Version& version) const REQUIRES(disk_mutex_);
  void Retire(const std::string& name) REQUIRES(mutex_);
  std::optional<size_t> SlotOf(const std::string& name);
  std::shared_ptr<Tree> Use(size_t slot, Version& version) REQUIRES(mutex_);
  void CollectRecent() REQUIRES(mutex_);
  void SweepAfter(Duration wait) REQUIRES(mutex_);
  void Sweep(TimePoint due);
  std::vector<std::shared_ptr<Tree>> TakeUnused() REQUIRES(mutex_);
  std::vector<Retired> RetiredAndIdle() REQUIRES(mutex_);

  const std::optional<ViewStore> store_;  // None if the user has no data directory.
  const std::vector<Reach> reaches_;
  Fetcher& fetcher_;
  const ClusterNode node_;
  Handover& handover_;
  const size_t root_slot_;

  Mutex sweep_mutex_;  // Held while the kernel is asked. Taken before the table's.
  KernelHas kernel_has_ GUARDED_BY(sweep_mutex_);

  Mutex disk_mutex_;  // Held while reading the data directory. Taken first.
  std::map<std::string, Known> known_ GUARDED_BY(disk_mutex_);

  Mutex mutex_;
  std::map<size_t, Version> versions_ GUARDED_BY(mutex_);   // By slot.
  std::map<std::string, size_t> slots_ GUARDED_BY(mutex_);  // Of the version that each name leads to.
  size_t latest_slot_ GUARDED_BY(mutex_);
  TimePoint next_sweep_ GUARDED_BY(mutex_) = TimePoint::max();
  bool stopping_ GUARDED_BY(mutex_) = false;
  std::atomic<size_t> retired_ = 0;
  Sharded<Recent> recent_;
  Timers sweeper_{"feedfs-views"};  // Last, since its tasks use the rest.
};

}  // namespace feedfs
