#include "cli/mounted_views.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "views/view.h"

namespace feedfs {

MountedViews::OpenView::OpenView(std::shared_ptr<Catalog> view, Fetcher& fetcher, ClusterNode node,
                                 std::vector<Origin> origins, const std::string& name)
    : catalog(std::move(view)),
      prefetcher(*catalog, fetcher, node),
      tree{*catalog, prefetcher, std::move(origins), std::string(kViewScheme) + name, name} {}

const MountedViews::Reach* MountedViews::ReachOf(const Origin& origin) const {
  const auto found = std::ranges::find_if(reaches_, [&](const Reach& reach) {
    return origin.address.store == reach.origin.address.store &&
           IsWithin(origin.address.name, reach.origin.address.name) &&
           origin.root.starts_with(reach.origin.root);
  });
  return found == reaches_.end() ? nullptr : &*found;
}

// Reads the view only if its file has changed, or it is to be opened now.
Result<MountedViews::Known*> MountedViews::Inspect(const std::string& name, bool open) {
  if (!store_ || !ViewStore::CheckName(name).ok()) return Status(Code::kNotFound, "no such view");
  struct stat info {};
  if (stat(store_->PathOf(name).c_str(), &info) != 0) return ErrnoStatus(errno, store_->PathOf(name));
  const std::string version =
      fmt::format("{} {} {}.{}", info.st_ino, info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
  Known& known = known_[name];
  const auto settled = [&] { return !open || !known.belongs || known.tree != nullptr; };
  if (known.file_version == version && settled()) return &known;

  FEEDFS_ASSIGN(std::shared_ptr<Catalog> view, store_->Open(name));
  const Result<ViewDescription> description = ViewDescription::Of(*view);
  if (!description.ok()) return Status(Code::kCorrupt, description.status().message());
  known.file_version = version;
  if (known.tree != nullptr && known.id == description->id) return &known;
  std::vector<Origin> origins = view->info().origins;
  std::vector<uint32_t> numbers;
  for (Origin& origin : origins) {
    const Reach* reach = ReachOf(origin);
    if (reach == nullptr) break;
    numbers.push_back(reach->number);
    origin.address = {origin.address.name, reach->live.store, reach->live.settings};
  }
  known = {version, description->id, numbers.size() == origins.size()};
  if (settled()) return &known;
  view->NumberSources(std::move(numbers));
  const std::lock_guard lock(mutex_);
  known.tree = &open_.emplace_back(std::move(view), fetcher_, node_, std::move(origins), name).tree;
  return &known;
}

Result<std::vector<std::string>> MountedViews::Names() {
  if (!store_) return std::vector<std::string>();
  const std::lock_guard lock(disk_mutex_);
  FEEDFS_ASSIGN(std::vector<std::string> names, store_->Names());
  // One that cannot be read is listed, so that its failure shows.
  std::erase_if(names, [&](const std::string& name) {
    const Result<Known*> known = Inspect(name, false);
    return known.ok() ? !(*known)->belongs : known.status().code() == Code::kNotFound;
  });
  return names;
}

Result<const Tree*> MountedViews::Find(const std::string& name) {
  std::unique_lock lock(disk_mutex_, std::try_to_lock);
  if (!lock) {
    // A running job must not wait while others are being read.
    std::unique_lock open_lock(mutex_);
    if (const auto found = in_use_.find(name); found != in_use_.end()) return found->second;
    open_lock.unlock();
    lock.lock();
  }
  Result<const Tree*> tree = FindOnDisk(name);
  const std::lock_guard open_lock(mutex_);
  tree.ok() ? void(in_use_[name] = *tree) : void(in_use_.erase(name));
  return tree;
}

Result<const Tree*> MountedViews::FindOnDisk(const std::string& name) {
  const Result<Known*> known = Inspect(name, true);
  if (known.ok() && !(*known)->belongs) return Status(Code::kNotFound, "the view is of another source");
  if (known.ok()) return (*known)->tree;
  // A view that is open needs the data directory no more, so trouble there must not take it from a job.
  const auto earlier = known_.find(name);
  if (known.status().code() == Code::kNotFound || earlier == known_.end() || earlier->second.tree == nullptr)
    return known.status();
  return earlier->second.tree;
}

std::vector<const Tree*> MountedViews::Opened() {
  const std::lock_guard lock(mutex_);
  std::vector<const Tree*> trees;
  for (const OpenView& view : open_) trees.push_back(&view.tree);
  return trees;
}

void MountedViews::Stop() {
  const std::lock_guard lock(mutex_);
  for (OpenView& view : open_) view.prefetcher.Stop();
}

}  // namespace feedfs
