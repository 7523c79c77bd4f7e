// The orders that are known and the cursors in them: all that is expected to be read.
#pragma once

#include <atomic>
#include <list>
#include <map>

#include "prefetch/hints/announcement.h"
#include "prefetch/order/worker_cursor.h"

namespace feedfs {

// Which files the known orders will come to, by entry.
struct NextUses {
  std::vector<bool> due;    // In what is left of this epoch, or in the next.
  std::vector<bool> again;  // In the next.
  std::vector<SidecarRule> sidecars;
};

// Not thread-safe.
class KnownOrders {
 public:
  // What explains a reader's samples: a cursor or an announcement.
  struct Match {
    int32_t reader = 0;
    std::weak_ptr<WorkerCursor> cursor;
    std::weak_ptr<Announcement> announcement;
  };
  using Fetch = std::function<uint64_t(const WindowItem& item, const SidecarRules& sidecars)>;

  // Earlier orders are forgotten to keep within `memory`. `run` does a task on any thread, since the next
  // epoch of a large order takes a while to make.
  KnownOrders(uint64_t memory, std::function<void(std::function<void()>)> run)
      : memory_(memory), run_(std::move(run)) {}

  void AddOrder(const Order::Ptr& order, TimePoint now);
  // Adds to the announcement that has this token.
  void Announce(uint64_t token, std::span<const FilePart> parts, std::optional<OrderProgress> progress,
                TimePoint now);

  // Offers a sample to the reader's own cursor, and then to those that it left or that await a reader.
  // `mispredictions` of its samples in a row were no one's. If it is taken, updates `match`.
  bool Take(FileNumber file, Duration pause, size_t mispredictions, const SidecarRules& sidecars,
            TimePoint now, Match& match);
  // Offers a file that is not the first of its sample.
  void TakeSidecar(FileNumber file, TimePoint now);
  // Offers a range that was read to the announcements.
  bool TakeRange(FilePart read, TimePoint now, Match& match);
  // As Announcement::NoteResident.
  void NoteResident(FilePart part);
  // Starts a cursor, if the last of `files` fit a known order.
  bool Recognise(std::span<const FileNumber> files, const SidecarRules& sidecars, TimePoint now,
                 Match& match);
  // Follows a known order as a whole, if `files` are a stretch of it, more or less.
  bool RecogniseUnorderedPool(std::span<const FileNumber> files, TimePoint now, Match& match);
  // Tops up the windows, which share `most_bytes`.
  void Extend(Duration latency, uint64_t most_bytes, TimePoint now, const Fetch& fetch);
  void ForgetUnused(TimePoint now);

  // Whether an announcement of ranges may still be followed.
  bool HasRanges(TimePoint now) const;
  // The latest first.
  std::vector<Order::Ptr> Shuffles(size_t most) const;
  // None if an announcement, which tells only of the near future, has a say. `entries` is the catalog's
  // count.
  std::optional<NextUses> FindNextUses(size_t entries);

 private:
  struct Next {
    Order::Ptr order;
    std::atomic<bool> ready = false;
  };
  struct Known {
    Order::Ptr order;
    TimePoint last_used;
    std::shared_ptr<Next> made = std::make_shared<Next>();

    // The next epoch's. Null if it cannot be told, or not yet.
    Order::Ptr next() const { return made->ready ? made->order : nullptr; }
  };

  Known& Remember(const Order::Ptr& order, TimePoint now);

  void AddCursor(WorkerCursor cursor);

  const uint64_t memory_;
  const std::function<void(std::function<void()>)> run_;
  std::list<Known> known_;  // The latest first.
  std::list<std::shared_ptr<WorkerCursor>> cursors_;
  std::map<uint64_t, std::shared_ptr<Announcement>> announcements_;
};

}  // namespace feedfs
