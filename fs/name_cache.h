// What the kernel remembers of the mount's names: asks which it has, and makes it forget them.
#pragma once

#include <atomic>
#include <set>
#include <shared_mutex>

#include "base/mutex.h"
#include "catalog/catalog.h"
#include "fs/fuse_api.h"

namespace feedfs {

// Thread-safe. A call may wait for requests to be answered, so no thread that serves them may make one.
class NameCache {
 public:
  // Calls do something only between these two. Detach waits for those that are under way.
  void Attach(fuse_session* session);
  void Detach();
  bool is_attached() const { return is_attached_; }

  // It has a folder for as long as it has anything below that. While it cannot be asked, it has everything.
  bool Has(fuse_ino_t inode);
  // A name that it has found missing, too. What is open stays so.
  void Forget(fuse_ino_t folder, std::string_view name);
  // All at once, if the kernel can: from Linux 6.16. They take up its memory until they are forgotten by
  // name.
  void ExpireAll();
  // The root's attributes, and the names that `catalog` has at its top.
  void ForgetTop(const Catalog& catalog);
  // The names below `top` in the tree at `slot`, so that it keeps each entry only for as long as that is
  // open.
  void ForgetBelow(size_t slot, const Catalog& catalog, const Entry& top);
  // A name that is in no catalog keeps its folder too, until ForgetNoted. Any thread may call this one.
  void Note(fuse_ino_t folder, std::string_view name);
  void ForgetNoted(size_t slot);

 private:
  template <typename Call>
  int Notify(const Call& call);

  std::atomic<bool> is_attached_ = false;
  std::shared_mutex calls_;
  fuse_session* session_ = nullptr;
  Mutex mutex_;
  std::set<std::pair<fuse_ino_t, std::string>> noted_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
