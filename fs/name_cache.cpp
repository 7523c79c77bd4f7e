#include "fs/name_cache.h"

#include <cerrno>

#include "fs/filesystem.h"

namespace feedfs {
namespace {

constexpr int kNotifyNewEpoch = 8;
// The rest go when the kernel is short of memory.
constexpr size_t kMostNoted = 100'000;

}  // namespace

void NameCache::Attach(fuse_session* session) {
  session_ = session;
  is_attached_ = true;
}

void NameCache::Detach() {
  is_attached_ = false;
  const std::unique_lock last(calls_);
}

template <typename Call>
int NameCache::Notify(const Call& call) {
  const std::shared_lock lock(calls_);
  return is_attached_ ? call() : 0;
}

// FUSE has no such question, but it refuses to drop the attributes of what it does not have.
bool NameCache::Has(fuse_ino_t inode) {
  return Notify([&] { return fuse_lowlevel_notify_inval_inode(session_, inode, -1, 0); }) != -ENOENT;
}

void NameCache::Forget(fuse_ino_t folder, std::string_view name) {
  Notify([&] {
    return fuse_lowlevel_notify_inval_entry(session_, folder, std::string(name).c_str(), name.size());
  });
}

void NameCache::Note(fuse_ino_t folder, std::string_view name) {
  const Lock lock(mutex_);
  if (noted_.size() < kMostNoted) noted_.emplace(folder, name);
}

void NameCache::ForgetNoted(size_t slot) {
  Lock lock(mutex_);
  const auto first = noted_.lower_bound({InodeOf(slot, kRootEntry), ""});
  const auto end = noted_.lower_bound({InodeOf(slot + 1, kRootEntry), ""});
  const std::vector names(first, end);
  noted_.erase(first, end);
  lock.unlock();
  for (const auto& [folder, name] : names) Forget(folder, name);
}

void NameCache::ExpireAll() {
  Notify([&] { return SendHeader(session_, 0, kNotifyNewEpoch) ? 0 : -errno; });
}

void NameCache::ForgetTop(const Catalog& catalog) {
  Has(FUSE_ROOT_ID);  // Asking drops the root's cached attributes.
  (void)catalog.ForEachChild(catalog.root(), kRootEntry + 1, [&](const Entry& child) {
    Forget(FUSE_ROOT_ID, child.name);
    return is_attached_.load();
  });
}

void NameCache::ForgetBelow(size_t slot, const Catalog& catalog, const Entry& top) {
  for (std::vector<Entry> folders = {top}; !folders.empty();) {
    const Entry folder = folders.back();
    folders.pop_back();
    (void)catalog.ForEachChild(folder, folder.id + 1, [&](const Entry& child) {
      if (Has(InodeOf(slot, child.id))) {
        Forget(InodeOf(slot, folder.id), child.name);
        if (child.is_folder) folders.push_back(child);
      }
      return is_attached_.load();
    });
  }
}

}  // namespace feedfs
