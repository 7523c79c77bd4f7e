#include "prefetch/order/known_orders.h"

#include <algorithm>
#include <set>

#include "prefetch/seed/evidence.h"

namespace feedfs {
namespace {

constexpr size_t kMostOrders = 8;
constexpr uint64_t kBytesPerKnownFile = 16;  // With the next epoch.
constexpr size_t kMostCursors = 1024;
constexpr size_t kMostAnnouncements = 256;
constexpr size_t kMostAnnouncedParts = 100'000'000;
// After this, a window no longer claims a share of the memory.
constexpr Duration kActiveFor = 10s;
// Longer than most epochs, so that a validation pass is remembered from one to the next.
constexpr Duration kRememberFor = 6h;
constexpr Duration kReplacedAfter = 2min;
constexpr Duration kAbandonedAfter = 30min;

void Mark(const Order& order, const Stride& stride, uint64_t turn, std::vector<bool>& marks) {
  for (; stride.At(turn) < order.size() / stride.repeats; turn = stride.After(turn))
    marks[order[stride.At(turn)]] = true;
}

}  // namespace

KnownOrders::Known& KnownOrders::Remember(const Order::Ptr& order, TimePoint now) {
  if (const auto found = std::ranges::find(known_, order, &Known::order); found != known_.end()) {
    known_.splice(known_.begin(), known_, found);
  } else {
    known_.push_front({order});
    if (const std::optional<Order::NextEpochRule> next_epoch = order->LikelyNextEpoch()) {
      run_([order, next_epoch, made = known_.front().made] {
        made->order = Order::After(order, *next_epoch);
        made->ready = true;
      });
    }
    uint64_t bytes = 0;
    size_t kept = 0;
    known_.remove_if([&](const Known& known) {
      bytes += known.order->scope().files * kBytesPerKnownFile;
      ++kept;
      return kept > kMostOrders || (kept > 2 && bytes > memory_);
    });
  }
  known_.front().last_used = now;
  return known_.front();
}

void KnownOrders::AddOrder(const Order::Ptr& order, TimePoint now) {
  // A pass in order is at first taken for one over the folder that it began in.
  const auto is_part = [&](const Order::Ptr& other) {
    return !order->shuffle() && !other->shuffle() && other->size() < order->size() &&
           order->PlaceOf((*other)[0]);
  };
  known_.remove_if([&](const Known& known) { return is_part(known.order); });
  cursors_.remove_if([&](const std::shared_ptr<WorkerCursor>& cursor) {
    return cursor->awaits_reader() && is_part(cursor->order());
  });
  const auto same = std::ranges::find_if(
      known_, [&](const Known& known) { return known.order->files() == order->files(); });
  Remember(same == known_.end() ? order : same->order, now);
}

void KnownOrders::Announce(uint64_t token, std::span<const FilePart> parts,
                           std::optional<OrderProgress> progress, TimePoint now) {
  std::shared_ptr<Announcement>& announcement = announcements_[token];
  if (!announcement) announcement = std::make_shared<Announcement>();
  announcement->Append(parts, now);
  if (progress) announcement->Follow(*progress);
  size_t total = 0;
  for (const auto& [each, other] : announcements_) total += other->parts_left();
  if (announcements_.size() > kMostAnnouncements || total > kMostAnnouncedParts) {
    announcements_.erase(std::ranges::min_element(announcements_, {},
                                                  [](const auto& item) { return item.second->last_used(); }));
  }
}

void KnownOrders::AddCursor(WorkerCursor cursor) {
  cursors_.push_back(std::make_shared<WorkerCursor>(std::move(cursor)));
  if (cursors_.size() > kMostCursors)
    cursors_.erase(std::ranges::min_element(cursors_, {}, &WorkerCursor::last_used));
}

bool KnownOrders::Take(FileNumber file, Duration pause, size_t mispredictions, const SidecarRules& sidecars,
                       TimePoint now, Match& match) {
  const auto take = [&](const std::shared_ptr<Announcement>& announcement) {
    if (!announcement || !announcement->Take({file}, now)) return false;
    // The lookahead names every file of a sample.
    if (!announcement->reports_progress()) announcement->sidecars = sidecars;
    match = {match.reader, {}, announcement};
    return true;
  };
  std::shared_ptr<WorkerCursor> cursor = match.cursor.lock();
  if (!cursor || !cursor->Take(file, pause, now)) {
    if (take(match.announcement.lock()) ||
        std::ranges::any_of(announcements_, [&](const auto& item) { return take(item.second); }))
      return true;
    const auto other = std::ranges::find_if(cursors_, [&](const auto& each) {
      return (each->awaits_reader() || each->reader == match.reader) && each->Take(file, pause, now);
    });
    if (other != cursors_.end()) {
      cursor = *other;
      Remember(cursor->order(), now);
    } else if (!cursor || mispredictions >= kPlacesForStride || !cursor->Realign(file, now)) {
      for (const auto& [token, announcement] : announcements_) announcement->LookFor({file}, now);
      return false;
    }
  }
  cursor->sidecars = sidecars;
  cursor->reader = match.reader;
  match = {match.reader, cursor};
  return true;
}

void KnownOrders::TakeSidecar(FileNumber file, TimePoint now) {
  for (const auto& [token, announcement] : announcements_) {
    if (announcement->Take({file}, now)) return;
  }
}

bool KnownOrders::TakeRange(FilePart read, TimePoint now, Match& match) {
  for (const auto& [token, announcement] : announcements_) {
    if (!announcement->Take(read, now)) continue;
    match = {match.reader, {}, announcement};
    return true;
  }
  for (const auto& [token, announcement] : announcements_) announcement->LookFor(read, now);
  return false;
}

void KnownOrders::NoteResident(FilePart part) {
  for (const auto& [token, announcement] : announcements_) announcement->NoteResident(part);
}

bool KnownOrders::Recognise(std::span<const FileNumber> files, const SidecarRules& sidecars, TimePoint now,
                            Match& match) {
  std::optional<WorkerCursor> cursor;
  for (auto known = known_.begin(); known != known_.end() && !cursor; ++known)
    cursor = WorkerCursor::Recognise(known->order, files, now);
  for (auto known = known_.begin(); known != known_.end() && !cursor && files.size() >= kPlacesForStride;
       ++known) {
    if (known->order->PlaceOf(files.back()) && known->next())
      cursor = WorkerCursor::Recognise(known->next(), files, now);
  }
  if (!cursor) return false;
  Remember(cursor->order(), now);
  cursor->sidecars = sidecars;
  if (const std::shared_ptr<WorkerCursor> earlier = match.cursor.lock()) {
    cursor->TakeOverFrom(*earlier);
    if (earlier->order() == cursor->order()) cursors_.remove(earlier);
  }
  cursor->reader = match.reader;
  AddCursor(*std::move(cursor));
  match = {match.reader, cursors_.back()};
  return true;
}

bool KnownOrders::RecogniseUnorderedPool(std::span<const FileNumber> files, TimePoint now, Match& match) {
  for (const Known& known : known_) {
    const std::optional<uint32_t> last = EndOfStretch(*known.order, files);
    if (!last || *last + 1 == known.order->size()) continue;
    const auto announcement = std::make_shared<Announcement>(known.order, *last, now);
    announcements_[reinterpret_cast<uintptr_t>(known.order.get())] = announcement;
    match = {match.reader, {}, announcement};
    Remember(announcement->order(), now);
    return true;
  }
  return false;
}

void KnownOrders::Extend(Duration latency, uint64_t most_bytes, TimePoint now, const Fetch& fetch) {
  const auto is_active = [&](const auto& window) { return now - window->last_used() < kActiveFor; };
  // An announcement is for a whole loader, which has several cursors' worth of workers.
  constexpr size_t kSharesOfAnnouncement = 4;
  size_t shares = std::ranges::count_if(cursors_, is_active);
  for (const auto& [token, announcement] : announcements_)
    shares += is_active(announcement) && announcement->parts_left() > 0 ? kSharesOfAnnouncement : 0;
  if (shares == 0) return;
  const auto with = [&](const SidecarRules& sidecars) {
    return [&](const WindowItem& item) { return fetch(item, sidecars); };
  };
  for (const auto& [token, announcement] : announcements_) {
    if (is_active(announcement))
      announcement->Extend(most_bytes / shares * kSharesOfAnnouncement, now, with(announcement->sidecars));
  }
  std::vector<WorkerCursor> next_epochs;
  for (const std::shared_ptr<WorkerCursor>& cursor : cursors_) {
    if (!is_active(cursor)) continue;
    cursor->Extend(latency, most_bytes / shares, now, with(cursor->sidecars));
    if (!cursor->sees_end() || cursor->awaits_reader() || cursor->has_next_epoch) continue;
    if (const Order::Ptr next = Remember(cursor->order(), now).next()) {
      next_epochs.push_back(cursor->InNextEpoch(next, now));
      cursor->has_next_epoch = true;
    }
  }
  for (WorkerCursor& next_epoch : next_epochs) {
    const auto same = [&](const std::shared_ptr<WorkerCursor>& cursor) {
      return cursor->awaits_reader() && cursor->order() == next_epoch.order() &&
             cursor->stride().first == next_epoch.stride().first && !is_active(cursor);
    };
    cursors_.remove_if(same);
    next_epoch.Extend(latency, most_bytes / (shares + next_epochs.size()), now, with(next_epoch.sidecars));
    AddCursor(std::move(next_epoch));
  }
}

void KnownOrders::ForgetUnused(TimePoint now) {
  for (const std::shared_ptr<WorkerCursor>& cursor : cursors_) {
    const auto known = std::ranges::find(known_, cursor->order(), &Known::order);
    if (known != known_.end()) known->last_used = std::max(known->last_used, cursor->last_used());
  }
  // Each takes 8 bytes a file, and a later shuffle of the same files is the next epoch or the next job.
  std::set<EntryId> shuffled;
  for (auto known = known_.begin(); known != known_.end();) {
    const bool replaced = known->order->shuffle() && !shuffled.insert(known->order->scope().id).second;
    known = now - known->last_used > (replaced ? kReplacedAfter : kRememberFor) ? known_.erase(known)
                                                                                : std::next(known);
  }
  // A cursor keeps its order in memory.
  cursors_.remove_if([&](const std::shared_ptr<WorkerCursor>& cursor) {
    const auto is_its = [&](const Known& known) {
      return known.order == cursor->order() || known.next() == cursor->order();
    };
    return now - cursor->last_used() > kActiveFor &&
           (cursor->ended() || std::ranges::none_of(known_, is_its));
  });
  std::erase_if(announcements_, [&](const auto& item) {
    return now - item.second->last_used() > (item.second->parts_left() == 0 ? kActiveFor : kAbandonedAfter);
  });
}

bool KnownOrders::HasRanges(TimePoint now) const {
  return std::ranges::any_of(announcements_, [&](const auto& item) {
    const Announcement& each = *item.second;
    return each.has_ranges() && (!each.reports_progress() || now - each.last_used() < kReplacedAfter);
  });
}

std::vector<Order::Ptr> KnownOrders::Shuffles(size_t most) const {
  std::vector<Order::Ptr> orders;
  for (const Known& known : known_) {
    if (known.order->shuffle() && orders.size() < most) orders.push_back(known.order);
  }
  return orders;
}

std::optional<NextUses> KnownOrders::FindNextUses(size_t entries) {
  if (!announcements_.empty() || known_.empty()) return std::nullopt;
  NextUses uses{std::vector<bool>(entries), std::vector<bool>(entries)};
  for (const Known& known : known_) {
    // Any of its files may be this machine's next time.
    if (known.order->LikelyNextEpoch()) continue;
    for (const FileNumber file : known.order->files()) uses.again[file] = true;
  }
  for (const std::shared_ptr<WorkerCursor>& cursor : cursors_) {
    if (!cursor->awaits_reader() && known_.front().last_used - cursor->last_used() > kAbandonedAfter)
      continue;
    for (const SidecarRule& rule : *cursor->sidecars) {
      if (!IsIn(rule, uses.sidecars)) uses.sidecars.push_back(rule);
    }
    Mark(*cursor->order(), cursor->stride(), cursor->turn(), cursor->awaits_reader() ? uses.again : uses.due);
    const auto known = std::ranges::find(known_, cursor->order(), &Known::order);
    if (cursor->awaits_reader() || cursor->has_next_epoch || known == known_.end() || !known->next())
      continue;
    Mark(*known->next(), cursor->InNextEpoch(cursor->order(), {}).stride(), 0, uses.again);
  }
  for (size_t entry = 0; entry < entries; ++entry) uses.due[entry] = uses.due[entry] || uses.again[entry];
  return uses;
}

}  // namespace feedfs
