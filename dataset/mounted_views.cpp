#include "dataset/mounted_views.h"

#include <sys/stat.h>

#include <algorithm>

#include "views/view.h"

namespace feedfs {
namespace {

using namespace std::chrono_literals;

// Closing a view loses what the prefetcher has learnt of its jobs, which expires within an hour anyway. One
// that was only looked into has nothing to lose.
struct Allowance {
  size_t views;
  Duration idle;
};
constexpr Allowance kForLooks = {4, 10s};
constexpr Allowance kForJobs = {32, 1h};
constexpr uint64_t kUsesOfJob = 256;
// However many jobs there are, a view that one has used so lately stays open.
constexpr Duration kInUse = 2s;

}  // namespace

const MountedViews::Reach* MountedViews::ReachOf(const Origin& origin) const {
  const auto found = std::ranges::find_if(reaches_, [&](const Reach& reach) {
    return origin.address.store == reach.origin.address.store &&
           IsWithin(origin.address.name, reach.origin.address.name) &&
           origin.root.starts_with(reach.origin.root);
  });
  return found == reaches_.end() ? nullptr : &*found;
}

std::shared_ptr<Tree> MountedViews::NewTree(std::shared_ptr<Catalog> view, const std::string& name) const {
  std::vector<Origin> origins = view->info().origins;
  std::vector<uint32_t> numbers;
  for (Origin& origin : origins) {
    const Reach& reach = *ReachOf(origin);
    numbers.push_back(reach.number);
    origin.address = {origin.address.name, reach.live.store, reach.live.settings};
  }
  view->NumberSources(std::move(numbers));
  return std::make_shared<Tree>(
      LoadedTree{std::move(view), std::move(origins), std::string(kViewScheme) + name}, name, fetcher_,
      node_);
}

// Returns whether the view belongs to the mount. Reads it only if its file has changed, or it is to be opened
// now.
Result<bool> MountedViews::Inspect(const std::string& name, bool open) {
  if (!store_ || !ViewStore::CheckName(name).ok()) return NotFoundError("no such view");
  const auto lacks_slot = [&](bool take_away) {
    const Lock lock(mutex_);
    if (take_away && slots_.erase(name) > 0) SweepAfter({});
    return !slots_.contains(name);
  };
  struct stat info {};
  if (stat(store_->PathOf(name).c_str(), &info) != 0) {
    Status failure = ErrnoStatus(errno, store_->PathOf(name));
    if (lacks_slot(failure.code() == Code::kNotFound)) known_.erase(name);
    return failure;
  }
  const std::string version =
      fmt::format("{} {} {}.{}", info.st_ino, info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
  Known& known = known_[name];
  if (known.file_version == version && !(open && known.belongs && lacks_slot(false))) return known.belongs;

  FEEDFS_ASSIGN(std::shared_ptr<Catalog> view, store_->Open(name));
  const Result<ViewDescription> description = ViewDescription::Of(*view);
  if (!description.ok()) return CorruptError(description.status().message());
  known.file_version = version;
  if (!lacks_slot(std::exchange(known.id, description->id) != description->id)) return true;
  known.belongs = std::ranges::all_of(view->info().origins,
                                      [&](const Origin& origin) { return ReachOf(origin) != nullptr; });
  if (open && known.belongs) FEEDFS_TRY(AddVersion(name, std::move(view)));
  return known.belongs;
}

Status MountedViews::AddVersion(const std::string& name, std::shared_ptr<Catalog> view) {
  FEEDFS_ASSIGN(Mapping file, Mapping::Of(view->file()));
  Version version{name, std::move(file), NewTree(std::move(view), name)};
  const Lock lock(mutex_);
  if (versions_.size() == kMostViewSlots) return IoError("too many views are in use; mount again");
  do {
    latest_slot_ = latest_slot_ % kMostViewSlots + 1;
  } while (versions_.contains(latest_slot_));
  versions_.emplace(slots_[name] = latest_slot_, std::move(version));
  SweepAfter({});
  return {};
}

Result<std::vector<std::string>> MountedViews::Names() {
  if (!store_) return std::vector<std::string>();
  const Lock lock(disk_mutex_);
  FEEDFS_ASSIGN(std::vector<std::string> names, store_->Names());
  // One that cannot be read is listed, so that its failure shows.
  std::erase_if(names, [&](const std::string& name) REQUIRES(disk_mutex_) {
    const Result<bool> belongs = Inspect(name, false);
    return belongs.ok() ? !*belongs : belongs.status().code() == Code::kNotFound;
  });
  return names;
}

std::optional<size_t> MountedViews::CountFind(const std::string& name) {
  const auto found = slots_.find(name);
  if (found == slots_.end()) return std::nullopt;
  ++versions_.at(found->second).finds;
  return found->second;
}

Result<size_t> MountedViews::Find(const std::string& name) {
  std::unique_lock disk_lock(disk_mutex_, std::try_to_lock);
  if (!disk_lock) {
    // A running job must not wait while others are being read.
    Lock lock(mutex_);
    if (const std::optional<size_t> slot = CountFind(name)) return *slot;
    lock.unlock();
    disk_lock.lock();
  }
  disk_mutex_.AssertHeld();
  const Status inspected = Inspect(name, true).status();
  // A view that has a slot needs the data directory no more, so trouble there must not take it from a job.
  const Lock lock(mutex_);
  if (const std::optional<size_t> slot = CountFind(name)) return *slot;
  return inspected.ok() ? NotFoundError("the view is of another source") : inspected;
}

void MountedViews::Forget(size_t slot, uint64_t finds) {
  const Lock lock(mutex_);
  const auto found = versions_.find(slot);
  if (found == versions_.end()) return;
  found->second.finds = Excess(found->second.finds, finds);
  if (found->second.finds == 0) SweepAfter({});
}

void MountedViews::NoteChange(const std::string& name) {
  const Lock lock(disk_mutex_);
  (void)Inspect(name, false);
}

std::shared_ptr<Tree> MountedViews::Use(size_t slot, Version& version) {
  ++version.uses;
  version.last_used = Clock::now();
  Recent& recent = recent_.ForThisThread();
  const Lock lock(recent.mutex);
  return recent.by_slot[slot].tree = version.open;
}

void MountedViews::CollectRecent() {
  for (Recent& recent : recent_) {
    const Lock lock(recent.mutex);
    for (const auto& [slot, item] : std::exchange(recent.by_slot, {})) {
      Version& version = versions_.at(slot);
      version.uses += item.uses;
      version.last_used = std::max(version.last_used, item.last_used);
    }
  }
}

// A catalog ends in its checksum. If the stored file has another by now, the mapping still has the old one.
Result<std::shared_ptr<Catalog>> MountedViews::Reopen(const Version& version) const {
  const std::string_view bytes = version.file.bytes();
  Result<std::shared_ptr<Catalog>> stored = store_->Open(version.name);
  const Result<Mapping> now = stored.ok() ? Mapping::Of((*stored)->file()) : stored.status();
  if (now.ok() && now->bytes().ends_with(bytes.substr(bytes.size() - catalog_format::kTrailerSize)))
    return stored;
  FEEDFS_ASSIGN(const Fd copy, OpenScratchFile(""));
  FEEDFS_TRY(WriteAt(copy, 0, bytes));
  FEEDFS_ASSIGN(std::shared_ptr<Catalog> view, Catalog::Open(copy));
  return view;
}

Result<std::shared_ptr<Tree>> MountedViews::Open(size_t slot) {
  Recent& recent = recent_.ForThisThread();
  if (const Lock lock(recent.mutex); recent.by_slot.contains(slot)) {
    Recent::Item& item = recent.by_slot.at(slot);
    ++item.uses;
    item.last_used = Clock::now();
    return item.tree;
  }
  Lock lock(mutex_);
  const auto found = versions_.find(slot);
  if (found == versions_.end()) return StaleError("the view was removed or replaced; open it again");
  Version& version = found->second;
  if (version.open) return Use(slot, version);
  ++version.finds;  // So that it stays meanwhile.
  lock.unlock();
  const Lock disk_lock(disk_mutex_);
  lock.lock();
  Result<std::shared_ptr<Catalog>> view = std::shared_ptr<Catalog>();
  if (!version.open) {
    lock.unlock();
    view = Reopen(version);
    lock.lock();
    if (view.ok()) version.open = NewTree(*view, version.name);
    SweepAfter({});
  }
  --version.finds;
  if (!view.ok()) return view.status();
  return Use(slot, version);
}

std::vector<std::shared_ptr<Tree>> MountedViews::Opened() {
  const Lock lock(mutex_);
  std::vector<std::shared_ptr<Tree>> trees;
  for (const auto& [slot, version] : versions_) {
    if (version.open) trees.push_back(version.open);
  }
  return trees;
}

// Closing waits for a prefetcher's threads, so it has a thread of its own.
void MountedViews::SweepAfter(Duration wait) {
  const TimePoint due = Clock::now() + wait;
  if (stopping_ || next_sweep_ <= due) return;
  try {
    sweeper_.After(wait, [this, due] {
      std::vector<std::shared_ptr<Tree>> closed_after_unlocking;
      const Lock lock(mutex_);
      if (stopping_ || next_sweep_ != due) return;
      next_sweep_ = TimePoint::max();
      closed_after_unlocking = TakeUnused();
    });
    next_sweep_ = due;
  } catch (const std::system_error&) {
    next_sweep_ = TimePoint::max();  // The next change tries again.
  }
}

std::vector<std::shared_ptr<Tree>> MountedViews::TakeUnused() {
  CollectRecent();
  const auto is_gone = [&](const auto& item) REQUIRES(mutex_) {
    const auto current = slots_.find(item.second.name);
    return item.second.finds == 0 && (current == slots_.end() || current->second != item.first);
  };
  std::vector<std::pair<const size_t, Version>*> open;
  for (auto& item : versions_) {
    if (item.second.open) open.push_back(&item);
  }
  std::ranges::sort(open, std::greater(), [](const auto* item) { return item->second.last_used; });
  std::vector<std::shared_ptr<Tree>> unused;
  size_t jobs = 0;
  size_t looks = 0;
  for (auto* item : open) {
    Version& version = item->second;
    const bool has_job = version.uses >= kUsesOfJob || version.open->has_hints;
    const Allowance& allowance = has_job ? kForJobs : kForLooks;
    const Duration idle = Clock::now() - version.last_used;
    const bool crowded = ++(has_job ? jobs : looks) > allowance.views && (!has_job || idle > kInUse);
    // Whoever else holds it is in the middle of a request.
    if (version.open.use_count() == 1 && (is_gone(*item) || crowded || idle > allowance.idle))
      unused.push_back(std::move(version.open));
  }
  std::erase_if(versions_,
                [&](const auto& item) REQUIRES(mutex_) { return is_gone(item) && !item.second.open; });
  if (unused.size() < open.size()) SweepAfter(kInUse);
  return unused;
}

void MountedViews::Stop() {
  const Lock lock(mutex_);
  stopping_ = true;
  for (const auto& [slot, version] : versions_) {
    if (version.open) version.open->prefetcher.Stop();
  }
}

}  // namespace feedfs
