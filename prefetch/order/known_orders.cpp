#include "prefetch/order/known_orders.h"

#include <algorithm>
#include <set>

#include "prefetch/seed/evidence.h"

namespace feedfs {
namespace {

constexpr size_t kMostOrders = 8;
constexpr uint64_t kBytesPerKnownFile = 16;  // With the next epoch.
constexpr size_t kMostLanes = 1024;
constexpr size_t kMostAnnouncements = 256;
constexpr size_t kMostAnnouncedFiles = 100'000'000;
// After this, a window no longer claims a share of the memory.
constexpr Duration kActiveFor = std::chrono::seconds(10);
// Longer than most epochs, so that a validation pass is remembered from one to the next.
constexpr Duration kRememberFor = std::chrono::hours(6);
constexpr Duration kReplacedAfter = std::chrono::minutes(2);
constexpr Duration kAbandonedAfter = std::chrono::minutes(30);

void Mark(const Order& order, const Stride& stride, uint64_t turn, std::vector<bool>& marks) {
  for (; stride.At(turn) < order.size() / stride.repeats; turn = stride.After(turn))
    marks[order[stride.At(turn)]] = true;
}

}  // namespace

Forecast::Known& Forecast::Remember(const Order::Ptr& order, TimePoint now) {
  if (const auto found = std::ranges::find(known_, order, &Known::order); found != known_.end()) {
    known_.splice(known_.begin(), known_, found);
  } else {
    known_.push_front({order});
    if (const std::optional<Order::Sequel> sequel = order->LikelySequel()) {
      run_([order, sequel, made = known_.front().made] {
        made->order = Order::After(order, *sequel);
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

void Forecast::AddOrder(const Order::Ptr& order, TimePoint now) {
  // A pass in order is at first taken for one over the folder that it began in.
  const auto is_part = [&](const Order::Ptr& other) {
    return !order->shuffle() && !other->shuffle() && other->size() < order->size() &&
           order->PlaceOf((*other)[0]);
  };
  known_.remove_if([&](const Known& known) { return is_part(known.order); });
  lanes_.remove_if(
      [&](const std::shared_ptr<Lane>& lane) { return lane->awaits_reader() && is_part(lane->order()); });
  const auto same = std::ranges::find_if(
      known_, [&](const Known& known) { return known.order->files() == order->files(); });
  Remember(same == known_.end() ? order : same->order, now);
}

void Forecast::Announce(uint64_t token, std::span<const FileNumber> files,
                        std::optional<OrderProgress> progress, TimePoint now) {
  std::shared_ptr<Announcement>& announcement = announcements_[token];
  if (!announcement) announcement = std::make_shared<Announcement>();
  announcement->Append(files, now);
  if (progress) announcement->Follow(*progress);
  size_t total = 0;
  for (const auto& [each, other] : announcements_) total += other->files_left();
  if (announcements_.size() > kMostAnnouncements || total > kMostAnnouncedFiles) {
    announcements_.erase(std::ranges::min_element(announcements_, {},
                                                  [](const auto& item) { return item.second->last_used(); }));
  }
}

void Forecast::AddLane(Lane lane) {
  lanes_.push_back(std::make_shared<Lane>(std::move(lane)));
  if (lanes_.size() > kMostLanes) lanes_.erase(std::ranges::min_element(lanes_, {}, &Lane::last_used));
}

bool Forecast::Take(FileNumber file, Duration pause, size_t strays, const CompanionRules& companions,
                    TimePoint now, Match& match) {
  const auto take = [&](const std::shared_ptr<Announcement>& announcement) {
    if (!announcement || !announcement->Take(file, now)) return false;
    // The lookahead names every file of a sample.
    if (!announcement->reports_progress()) announcement->companions = companions;
    match = {match.reader, {}, announcement};
    return true;
  };
  std::shared_ptr<Lane> lane = match.lane.lock();
  if (!lane || !lane->Take(file, pause, now)) {
    if (take(match.announcement.lock()) ||
        std::ranges::any_of(announcements_, [&](const auto& item) { return take(item.second); }))
      return true;
    const auto other = std::ranges::find_if(lanes_, [&](const auto& each) {
      return (each->awaits_reader() || each->reader == match.reader) && each->Take(file, pause, now);
    });
    if (other != lanes_.end()) {
      lane = *other;
      Remember(lane->order(), now);
    } else if (!lane || strays >= kPlacesForStride || !lane->Bend(file, now)) {
      for (const auto& [token, announcement] : announcements_) announcement->LookFor(file, now);
      return false;
    }
  }
  lane->companions = companions;
  lane->reader = match.reader;
  match = {match.reader, lane};
  return true;
}

void Forecast::TakeCompanion(FileNumber file, TimePoint now) {
  for (const auto& [token, announcement] : announcements_) {
    if (announcement->Take(file, now)) return;
  }
}

void Forecast::NoteResident(FileNumber file, TimePoint now) {
  for (const auto& [token, announcement] : announcements_) {
    if (announcement->reports_progress()) announcement->Take(file, now);
  }
}

bool Forecast::Recognise(std::span<const FileNumber> files, const CompanionRules& companions, TimePoint now,
                         Match& match) {
  std::optional<Lane> lane;
  for (auto known = known_.begin(); known != known_.end() && !lane; ++known)
    lane = Lane::Recognise(known->order, files, now);
  for (auto known = known_.begin(); known != known_.end() && !lane && files.size() >= kPlacesForStride;
       ++known) {
    if (known->order->PlaceOf(files.back()) && known->next())
      lane = Lane::Recognise(known->next(), files, now);
  }
  if (!lane) return false;
  Remember(lane->order(), now);
  lane->companions = companions;
  if (const std::shared_ptr<Lane> earlier = match.lane.lock()) {
    lane->TakeOverFrom(*earlier);
    if (earlier->order() == lane->order()) lanes_.remove(earlier);
  }
  lane->reader = match.reader;
  AddLane(*std::move(lane));
  match = {match.reader, lanes_.back()};
  return true;
}

bool Forecast::RecogniseCrowd(std::span<const FileNumber> files, TimePoint now, Match& match) {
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

void Forecast::Extend(Duration latency, uint64_t most_bytes, TimePoint now, const Fetch& fetch) {
  const auto is_active = [&](const auto& window) { return now - window->last_used() < kActiveFor; };
  // An announcement is for a whole loader, which has several lanes' worth of workers.
  constexpr size_t kSharesOfAnnouncement = 4;
  size_t shares = std::ranges::count_if(lanes_, is_active);
  for (const auto& [token, announcement] : announcements_)
    shares += is_active(announcement) && announcement->files_left() > 0 ? kSharesOfAnnouncement : 0;
  if (shares == 0) return;
  const auto with = [&](const CompanionRules& companions) {
    return [&](FileNumber file, uint64_t bytes) { return fetch(file, companions, bytes); };
  };
  for (const auto& [token, announcement] : announcements_) {
    if (is_active(announcement))
      announcement->Extend(most_bytes / shares * kSharesOfAnnouncement, now, with(announcement->companions));
  }
  std::vector<Lane> sequels;
  for (const std::shared_ptr<Lane>& lane : lanes_) {
    if (!is_active(lane)) continue;
    lane->Extend(latency, most_bytes / shares, now, with(lane->companions));
    if (!lane->sees_end() || lane->awaits_reader() || lane->has_sequel) continue;
    if (const Order::Ptr next = Remember(lane->order(), now).next()) {
      sequels.push_back(lane->InNextEpoch(next, now));
      lane->has_sequel = true;
    }
  }
  for (Lane& sequel : sequels) {
    const auto same = [&](const std::shared_ptr<Lane>& lane) {
      return lane->awaits_reader() && lane->order() == sequel.order() &&
             lane->stride().first == sequel.stride().first && !is_active(lane);
    };
    lanes_.remove_if(same);
    sequel.Extend(latency, most_bytes / (shares + sequels.size()), now, with(sequel.companions));
    AddLane(std::move(sequel));
  }
}

void Forecast::ForgetUnused(TimePoint now) {
  for (const std::shared_ptr<Lane>& lane : lanes_) {
    const auto known = std::ranges::find(known_, lane->order(), &Known::order);
    if (known != known_.end()) known->last_used = std::max(known->last_used, lane->last_used());
  }
  // Each takes 8 bytes a file, and a later shuffle of the same files is the next epoch or the next job.
  std::set<EntryId> shuffled;
  for (auto known = known_.begin(); known != known_.end();) {
    const bool replaced = known->order->shuffle() && !shuffled.insert(known->order->scope().id).second;
    known = now - known->last_used > (replaced ? kReplacedAfter : kRememberFor) ? known_.erase(known)
                                                                                : std::next(known);
  }
  // A lane keeps its order in memory.
  lanes_.remove_if([&](const std::shared_ptr<Lane>& lane) {
    const auto is_its = [&](const Known& known) {
      return known.order == lane->order() || known.next() == lane->order();
    };
    return now - lane->last_used() > kActiveFor && (lane->ended() || std::ranges::none_of(known_, is_its));
  });
  std::erase_if(announcements_, [&](const auto& item) {
    return now - item.second->last_used() > (item.second->files_left() == 0 ? kActiveFor : kAbandonedAfter);
  });
}

std::vector<Order::Ptr> Forecast::Shuffles(size_t most) const {
  std::vector<Order::Ptr> orders;
  for (const Known& known : known_) {
    if (known.order->shuffle() && orders.size() < most) orders.push_back(known.order);
  }
  return orders;
}

std::optional<NextUses> Forecast::FindNextUses(size_t entries) {
  if (!announcements_.empty() || known_.empty()) return std::nullopt;
  NextUses uses{std::vector<bool>(entries), std::vector<bool>(entries)};
  for (const Known& known : known_) {
    // Any of its files may be this machine's next time.
    if (known.order->LikelySequel()) continue;
    for (const FileNumber file : known.order->files()) uses.again[file] = true;
  }
  for (const std::shared_ptr<Lane>& lane : lanes_) {
    if (!lane->awaits_reader() && known_.front().last_used - lane->last_used() > kAbandonedAfter) continue;
    for (const CompanionRule& rule : *lane->companions) {
      if (std::ranges::find(uses.companions, rule) == uses.companions.end()) uses.companions.push_back(rule);
    }
    Mark(*lane->order(), lane->stride(), lane->turn(), lane->awaits_reader() ? uses.again : uses.due);
    const auto known = std::ranges::find(known_, lane->order(), &Known::order);
    if (lane->awaits_reader() || lane->has_sequel || known == known_.end() || !known->next()) continue;
    Mark(*known->next(), lane->InNextEpoch(lane->order(), {}).stride(), 0, uses.again);
  }
  for (size_t entry = 0; entry < entries; ++entry) uses.due[entry] = uses.due[entry] || uses.again[entry];
  return uses;
}

}  // namespace feedfs
