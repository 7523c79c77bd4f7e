#include "prefetch/planner.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "base/thread.h"
#include "prefetch/large_files.h"

namespace feedfs {
namespace {

// Events are taken in batches, since waking for each would cost more than it does.
constexpr Duration kInterval = std::chrono::milliseconds(4);
constexpr Duration kIdleInterval = std::chrono::minutes(1);
constexpr size_t kMostEventsQueued = 1 << 20;
constexpr int kSolversNiceness = 10;
// What a file in a window takes besides its bytes.
constexpr uint64_t kOverhead = 512;

Wish WishFor(bool passing) {
  return {.priority = Priority::kReadAhead, .request_size = 2 * kMiB, .passing = passing};
}

}  // namespace

void Planner::Inbox::Add(const ReadEvent& event) {
  const std::lock_guard lock(mutex);
  if (events.size() < kMostEventsQueued && !stopping) events.push_back(event);
  if (std::exchange(sleeping, false)) changed.notify_one();
}

Planner::Planner(const Catalog& catalog, Fetcher& fetcher, Hooks hooks)
    : catalog_(catalog),
      fetcher_(fetcher),
      hooks_(std::move(hooks)),
      predictor_(catalog, *this, fetcher.options().memory / 2, fetcher.options().order_memory),
      survey_(catalog, fetcher) {}

void Planner::Start() {
  std::call_once(started_, [this] {
    Guard([this] { thread_ = StartThread("feedfs-plan", [this] { Guard([this] { Run(); }); }); });
  });
}

// Reads do not depend on any of this, so running out of memory or threads here must not end the mount.
void Planner::Guard(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    LogWarning(std::string("orders are no longer predicted; mount again with more memory or threads: ") +
               error.what());
    const std::lock_guard lock(inbox_->mutex);
    inbox_->stopping = true;
  }
}

void Planner::Stop() {
  std::call_once(started_, [] {});
  std::unique_lock lock(inbox_->mutex);
  inbox_->stopping = true;
  inbox_->changed.notify_one();
  lock.unlock();
  predictor_.StopSearching();
  if (thread_.joinable()) thread_.join();
  survey_.Stop();
  solver_.Drain();
}

void Planner::Announce(uint64_t token, std::vector<FileNumber> files) {
  Start();
  const std::lock_guard lock(inbox_->mutex);
  if (inbox_->stopping) return;
  inbox_->announcements.emplace_back(token, std::move(files));
  inbox_->sleeping = false;
  inbox_->changed.notify_one();
}

ReadCallback Planner::Timed(int32_t thread, FileNumber file, ReadCallback done) const {
  return [inbox = inbox_, thread, file, done = std::move(done), caller = std::this_thread::get_id(),
          began = Clock::now()](const Status& status, std::span<const std::string_view> parts) {
    // Only a download is answered by another thread.
    if (std::this_thread::get_id() != caller) {
      const TimePoint now = Clock::now();
      inbox->Add({ReadEvent::Kind::kWaited, thread, file, now, now - began});
    }
    done(status, parts);
  };
}

void Planner::Run() {
  for (bool busy = true;;) {
    std::unique_lock lock(inbox_->mutex);
    inbox_->sleeping = !busy && inbox_->events.empty() && inbox_->announcements.empty();
    if (inbox_->stopping) return;
    inbox_->changed.wait_for(lock, inbox_->sleeping ? kIdleInterval : kInterval);
    lock.unlock();
    const std::lock_guard working(mutex_);
    const bool worked = Work();
    const bool searching = predictor_.Advance(Clock::now());
    FetchMembers();
    has_lost_job_ = predictor_.HasLostJob(Clock::now());
    // A rest shows only by a round with no events.
    busy = worked || searching;
    if (hooks_.speaks_for_dataset()) survey_.Advance(predictor_);
  }
}

// Returns whether there was any.
bool Planner::Work() {
  std::unique_lock lock(inbox_->mutex);
  const std::vector<ReadEvent> events = std::exchange(inbox_->events, {});
  const auto announcements = std::exchange(inbox_->announcements, {});
  lock.unlock();
  for (const auto& [token, files] : announcements) predictor_.Announce(token, files, Clock::now());
  // The first reads of an announcement may be here already.
  if (!announcements.empty()) predictor_.Advance(Clock::now());
  for (const ReadEvent& event : events) predictor_.Observe(event);
  return !events.empty() || !announcements.empty();
}

std::vector<JobReport> Planner::Report() {
  const std::lock_guard lock(mutex_);
  Work();
  FetchMembers();
  return predictor_.Report(Clock::now());
}

uint64_t Planner::Fetch(const Entry& file, uint64_t most_bytes) {
  const ByteRange range =
      file.size <= kSmallFile ? ByteRange{0, file.size} : hooks_.part_of_large(file, most_bytes);
  const Result<Location> location = catalog_.Locate(file);
  if (!location.ok() || range.empty()) return 0;
  const bool passing = !survey_.IsWorthKeeping(file.id);
  const ByteRange stored = fetcher_.Widen(location->object, location->Holding(range));
  if (file.member.empty()) {
    fetcher_.Prefetch(location->object, stored, WishFor(passing));
  } else {
    (passing ? passing_members_ : members_).Add(location->object, stored);
  }
  return stored.size() + kOverhead;
}

void Planner::FetchMembers() {
  for (const bool passing : {false, true}) {
    for (const auto& [object, ranges] : (passing ? passing_members_ : members_).Take()) {
      for (const ByteRange range : ranges) fetcher_.Prefetch(object, range, WishFor(passing));
    }
  }
}
int64_t Planner::JobOf(int32_t thread) {
  const std::string status = ReadProcessStatus(thread);
  const std::optional<uint64_t> process = ParseUnsigned(StatusField(status, "Tgid"));
  if (process != static_cast<uint64_t>(thread)) return static_cast<int64_t>(process.value_or(thread));
  return static_cast<int64_t>(ParseUnsigned(StatusField(status, "PPid")).value_or(thread));
}

void Planner::Solve(std::function<void()> task) {
  solver_.Submit([this, task = std::move(task)] {
    (void)setpriority(PRIO_PROCESS, gettid(), kSolversNiceness);
    Guard(task);
  });
}

}  // namespace feedfs
