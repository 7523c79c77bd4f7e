// The stored views that a mount shows under .views: those that read only from within its own sources.
//
// A view is opened when it is first looked up, and the mount then keeps that version through refreshes, so a
// running job's files stay as they are. Removing or replacing the view ends that.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "fs/tree.h"
#include "views/view_store.h"

namespace feedfs {

class MountedViews : public ViewResolver {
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

  Result<std::vector<std::string>> Names() override;
  Result<const Tree*> Find(const std::string& name) override;
  std::vector<const Tree*> Opened() override;
  // Stops the views' prefetching. No Find may follow.
  void Stop();

 private:
  struct OpenView {
    OpenView(std::shared_ptr<Catalog> view, Fetcher& fetcher, ClusterNode node, std::vector<Origin> origins,
             const std::string& name);
    std::shared_ptr<Catalog> catalog;
    Prefetcher prefetcher;
    Tree tree;
  };
  // What is known of the file that has a name.
  struct Known {
    std::string file_version;
    uint64_t id = 0;
    bool belongs = false;
    const Tree* tree = nullptr;
  };

  const Reach* ReachOf(const Origin& origin) const;
  Result<Known*> Inspect(const std::string& name, bool open);

  Result<const Tree*> FindOnDisk(const std::string& name);

  const std::optional<ViewStore> store_;  // None if the user has no data directory.
  const std::vector<Reach> reaches_;
  Fetcher& fetcher_;
  const ClusterNode node_;
  std::mutex disk_mutex_;  // Guards known_, and is held while reading the data directory.
  std::map<std::string, Known> known_;
  std::mutex mutex_;  // Guards the rest.
  std::list<OpenView> open_;
  std::map<std::string, const Tree*> in_use_;  // What Find returned last.
};

}  // namespace feedfs
