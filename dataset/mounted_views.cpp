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

Result<std::shared_ptr<Tree>> MountedViews::NewTree(std::shared_ptr<Catalog> view,
                                                    const std::string& name) const {
  std::vector<Origin> origins = view->info().origins;
  std::vector<uint32_t> numbers;
  for (Origin& origin : origins) {
    const Reach* const reach = ReachOf(origin);
    if (reach == nullptr)
      return StaleError("the mount no longer reaches {}; open the file again", origin.address.name);
    numbers.push_back(reach->number);
    origin.address = {origin.address.name, reach->live.store, reach->live.settings};
  }
  view->NumberSources(std::move(numbers));
  return std::make_shared<Tree>(
      LoadedTree{std::move(view), std::move(origins), name.empty() ? "" : std::string(kViewScheme) + name},
      name, fetcher_, node_);
}

void MountedViews::Inherit(size_t slot, const KeptTree& tree) {
  Version version{.name = tree.view_name, .view_id = tree.view_id, .is_retired = !tree.has_name};
  if (version.is_retired) {
    Result<std::unique_ptr<Catalog>> catalog = Catalog::Open(tree.file);
    const Result<std::shared_ptr<Tree>> open =
        catalog.ok() ? NewTree(*std::move(catalog), version.name) : catalog.status();
    if (!open.ok()) return DropTree(handover_, slot);
    version.open = *open;
  } else if (Result<Mapping> file = Mapping::Of(tree.file); file.ok()) {
    version.file = *std::move(file);
  }
  const Lock disk_lock(disk_mutex_);
  const Lock lock(mutex_);
  if (tree.has_name) {
    slots_[version.name] = slot;
    known_[version.name] = {.id = tree.view_id, .belongs = true};
  }
  retired_ += version.is_retired ? 1 : 0;
  versions_.emplace(slot, std::move(version));
  latest_slot_ = std::max(latest_slot_, slot);
}

void MountedViews::AskKernelWith(KernelHas kernel_has) {
  const Lock sweep_lock(sweep_mutex_);
  kernel_has_ = std::move(kernel_has);
  const Lock lock(mutex_);
  if (!versions_.empty()) SweepAfter(kInUse);
}

bool MountedViews::IsRetired(size_t slot) {
  if (!has_retired()) return false;
  const Lock lock(mutex_);
  return versions_.contains(slot) && versions_.at(slot).is_retired;
}

void MountedViews::Retire(const std::string& name) {
  const auto named = slots_.extract(name);
  if (!named) return;
  Version& version = versions_.at(named.mapped());
  version.is_retired = true;
  ++retired_;
  version.last_used = Clock::now();
  KeepTree(handover_, named.mapped(), {name, version.view_id});
  SweepAfter(kInUse);
}

// Returns whether the view belongs to the mount. Reads it only if its file has changed, or it is to be opened
// now.
Result<bool> MountedViews::Inspect(const std::string& name, bool open) {
  if (!store_ || !ViewStore::CheckName(store_->ViewOf(name)).ok()) return NotFoundError("no such view");
  const auto lacks_slot = [&](bool take_away) {
    const Lock lock(mutex_);
    if (take_away) Retire(name);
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
  if (open && known.belongs) FEEDFS_TRY(AddVersion(name, known.id, std::move(view)));
  return known.belongs;
}

Status MountedViews::AddVersion(const std::string& name, uint64_t id, std::shared_ptr<Catalog> view) {
  Version version{.name = name, .view_id = id};
  FEEDFS_ASSIGN(version.file, Mapping::Of(view->file()));
  FEEDFS_ASSIGN(version.open, NewTree(std::move(view), name));
  const Lock lock(mutex_);
  FEEDFS_ASSIGN(latest_slot_, FreeSlotAfter(latest_slot_, [&](size_t slot) REQUIRES(mutex_) {
                  return slot == root_slot_ || versions_.contains(slot);
                }));
  KeepTree(handover_, latest_slot_, {name, id, true}, version.open->catalog.file().get());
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

std::optional<size_t> MountedViews::SlotOf(const std::string& name) {
  const Lock lock(mutex_);
  return slots_.contains(name) ? std::optional(slots_.at(name)) : std::nullopt;
}

Result<size_t> MountedViews::Find(const std::string& name) {
  std::unique_lock disk_lock(disk_mutex_, std::try_to_lock);
  if (!disk_lock) {
    // A running job must not wait while others are being read.
    if (const std::optional<size_t> slot = SlotOf(name)) return *slot;
    disk_lock.lock();
  }
  disk_mutex_.AssertHeld();
  const Status inspected = Inspect(name, true).status();
  // A view that has a slot needs the data directory no more, so trouble there must not take it from a job.
  if (const std::optional<size_t> slot = SlotOf(name)) return *slot;
  return inspected.ok() ? NotFoundError("the view is of another source") : inspected;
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
      if (!versions_.contains(slot)) continue;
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
  if (stored.ok() && bytes.ends_with(Catalog::TrailerOf((*stored)->file()))) return stored;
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
  if (found == versions_.end())
    return StaleError("its view or snapshot was removed or replaced; open it again");
  Version& version = found->second;
  if (version.open) return Use(slot, version);
  ++version.reopening;
  lock.unlock();
  const Lock disk_lock(disk_mutex_);
  lock.lock();
  Result<std::shared_ptr<Tree>> tree = version.open;
  if (!version.open) {
    lock.unlock();
    const Result<std::shared_ptr<Catalog>> view = Reopen(version);
    tree = view.ok() ? NewTree(*view, version.name) : view.status();
    lock.lock();
    SweepAfter({});
  }
  --version.reopening;
  FEEDFS_ASSIGN(version.open, std::move(tree));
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
    sweeper_.After(wait, [this, due] { Sweep(due); });
    next_sweep_ = due;
  } catch (const std::system_error&) {
    next_sweep_ = TimePoint::max();  // The next change tries again.
  }
}

void MountedViews::Sweep(TimePoint due) {
  std::vector<std::shared_ptr<Tree>> closed_after_unlocking;
  std::vector<Retired> retired;
  const Lock sweep_lock(sweep_mutex_);
  Lock lock(mutex_);
  if (stopping_ || next_sweep_ != due) return;
  next_sweep_ = TimePoint::max();
  CollectRecent();
  closed_after_unlocking = TakeUnused();
  if (kernel_has_) retired = RetiredAndIdle();
  for (Retired& tree : retired) {
    lock.unlock();
    const bool is_held = kernel_has_(tree);
    lock.lock();
    Version& version = versions_.at(tree.slot);
    version.first_held = tree.first_held;
    // Whoever else holds it is in the middle of a request.
    if (is_held || version.reopening > 0 || version.open != tree.open || version.open.use_count() > 2)
      continue;
    versions_.erase(tree.slot);
    --retired_;
    DropTree(handover_, tree.slot);
  }
  if (std::ranges::any_of(versions_,
                          [](const auto& item) { return item.second.open || item.second.is_retired; }))
    SweepAfter(kInUse);
}

// The wait also covers a lookup whose answer the kernel has yet to take in.
std::vector<MountedViews::Retired> MountedViews::RetiredAndIdle() {
  std::vector<Retired> retired;
  for (auto& [slot, version] : versions_) {
    const Duration idle = Clock::now() - version.last_used;
    if (!version.is_retired || idle < kInUse / 2) continue;
    const bool to_forget =
        version.open && version.uses_when_forgotten != version.uses && idle > version.idle_before_forgetting;
    if (to_forget) {
      version.uses_when_forgotten = version.uses;
      // Forgetting drops the page cache of a job that still reads it, so wait longer next time.
      version.idle_before_forgetting = std::max(kInUse, 2 * version.idle_before_forgetting);
    }
    retired.push_back({slot, version.name.empty(), version.open, to_forget, version.first_held});
  }
  return retired;
}

std::vector<std::shared_ptr<Tree>> MountedViews::TakeUnused() {
  std::vector<Version*> open;
  for (auto& [slot, version] : versions_) {
    if (version.open && !version.is_retired) open.push_back(&version);
  }
  std::ranges::sort(open, std::greater(), &Version::last_used);
  std::vector<std::shared_ptr<Tree>> unused;
  size_t jobs = 0;
  size_t looks = 0;
  for (Version* each : open) {
    Version& version = *each;
    const bool has_job = version.uses >= kUsesOfJob || version.open->has_hints;
    const Allowance& allowance = has_job ? kForJobs : kForLooks;
    const Duration idle = Clock::now() - version.last_used;
    const bool crowded = ++(has_job ? jobs : looks) > allowance.views && (!has_job || idle > kInUse);
    // Whoever else holds it is in the middle of a request.
    if (version.open.use_count() == 1 && (crowded || idle > allowance.idle))
      unused.push_back(std::move(version.open));
  }
  return unused;
}

void MountedViews::Stop() {
  const Lock sweep_lock(sweep_mutex_);
  const Lock lock(mutex_);
  stopping_ = true;
  for (const auto& [slot, version] : versions_) {
    if (version.open) version.open->prefetcher.Stop();
  }
}

}  // namespace feedfs
