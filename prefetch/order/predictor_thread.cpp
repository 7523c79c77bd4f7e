#include "prefetch/order/predictor_thread.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "base/io_ring.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "base/thread.h"

namespace feedfs {
namespace {

// Events are taken in batches, since waking for each would cost more than it does.
constexpr Duration kInterval = 4ms;
constexpr Duration kIdleInterval = 1min;
constexpr int kSolversNiceness = 10;
// What a file in a window takes besides its bytes.
constexpr uint64_t kOverhead = 512;

FetchOptions ReadAheadOptions(bool no_store) {
  return {.priority = Priority::kReadAhead, .request_size = 2 * kMiB, .no_store = no_store};
}

}  // namespace

void PredictorThread::Inbox::Wake() {
  if (sleeping.exchange(false)) changed.notify_one();
}

void PredictorThread::Inbox::Add(const ReadEvent& event) {
  events.Add(event.thread, event);
  if (!sleeping) return;
  const Lock lock(mutex);
  Wake();
}

void PredictorThread::Inbox::Add(const Answer& answer) {
  const Lock lock(mutex);
  if (!stopping) answers.push_back(answer);
  Wake();
}

PredictorThread::PredictorThread(const Catalog& catalog, Fetcher& fetcher, const FileFlags& served,
                                 ReadAhead& read_ahead, AutoFiller& fills, const StalenessTracker& staleness)
    : catalog_(catalog),
      fetcher_(fetcher),
      served_(served),
      read_ahead_(read_ahead),
      fills_(fills),
      staleness_(staleness),
      predictor_(catalog, *this, fetcher.config().order_memory),
      survey_(catalog, fetcher),
      reused_(catalog, fetcher) {}

void PredictorThread::Start() {
  std::call_once(started_, [this] {
    Guard([this] {
      thread_ = StartThread("feedfs-predict", [this] {
        Guard([this] { Run(); });
        // Readers would wait for what was left in it.
        const Lock lock(mutex_);
        batch_.Flush();
      });
    });
  });
}

// Reads do not depend on any of this, so running out of memory or threads here must not end the mount.
void PredictorThread::Guard(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    LogWarning(std::string("orders are no longer predicted; mount again with more memory or threads: ") +
               error.what());
    const Lock lock(inbox_->mutex);
    inbox_->stopping = true;
  }
}

void PredictorThread::Stop() {
  std::call_once(started_, [] {});
  Lock lock(inbox_->mutex);
  inbox_->stopping = true;
  inbox_->changed.notify_one();
  lock.unlock();
  {
    const Lock working(mutex_);
    predictor_.StopSearching();
    survey_.Stop();
  }
  if (thread_.joinable()) thread_.join();
  solver_.Drain();
}

void PredictorThread::UsePageCache(PageCacheQuery query) {
  const Lock lock(inbox_->mutex);
  inbox_->ask_page_cache = std::move(query);
}

void PredictorThread::Announce(uint64_t token, std::vector<FilePart> parts,
                               std::optional<OrderProgress> progress) {
  Start();
  const Lock lock(inbox_->mutex);
  if (inbox_->stopping) return;
  // At once, since the reads may come before the thread has seen these.
  for (const FilePart part : parts) read_ahead_.NoteHint(part);
  inbox_->announcements.push_back({token, std::move(parts), progress});
  inbox_->sleeping = false;
  inbox_->changed.notify_one();
}

void PredictorThread::Run() {
  const std::unique_ptr<IoRing> ring = IoRing::Create();
  const IoRing::Offer offer(ring.get());
  for (bool busy = true;;) {
    Lock lock(inbox_->mutex);
    // In this order, since events are added without the lock.
    inbox_->sleeping = !busy && inbox_->announcements.empty() && inbox_->answers.empty();
    if (!inbox_->events.empty()) inbox_->sleeping = false;
    if (inbox_->stopping) return;
    if (inbox_->announcements.empty())
      inbox_->changed.wait_for(lock, inbox_->sleeping ? kIdleInterval : kInterval);
    lock.unlock();
    const Lock working(mutex_);
    const bool worked = Work();
    const bool searching = predictor_.Advance(Clock::now());
    const bool pinning = reused_.Publish(Clock::now());
    FinishRound();
    ForgetEndedHints();
    has_lost_job_ = predictor_.HasLostJob(Clock::now());
    infers_orders_ = predictor_.HasSearched();
    // One more round follows the last events, in which cursors see that their readers rest, and top up.
    if (ring) ring->Advance();
    busy = worked || searching || pinning || (ring && ring->unfinished() > 0);
    if (staleness_.SeesAllReads()) survey_.Advance(predictor_);
  }
}

// Returns whether there was any.
bool PredictorThread::Work() {
  // First, so that no read is seen before the announcement that preceded it.
  std::vector<ReadEvent> events = inbox_->events.Take();
  std::ranges::stable_sort(events, {}, &ReadEvent::time);
  Lock lock(inbox_->mutex);
  const auto announcements = std::exchange(inbox_->announcements, {});
  const std::vector<Answer> answers = std::exchange(inbox_->answers, {});
  if (!ask_page_cache_) ask_page_cache_ = inbox_->ask_page_cache;
  lock.unlock();
  for (const auto& [part, range, held] : answers) {
    if (held) {
      predictor_.NoteResident(part);
    } else if (const Result<Entry> file = catalog_.Get(part.file); file.ok()) {
      if (const Result<Location> location = catalog_.Locate(*file); location.ok())
        Download(*file, *location, part, range);
    }
  }
  for (const auto& [token, parts, progress] : announcements)
    predictor_.Announce(token, parts, Clock::now(), progress);
  // The first reads of an announcement may be here already.
  if (!announcements.empty()) predictor_.Advance(Clock::now());
  for (const ReadEvent& event : events) {
    predictor_.Observe(event);
    if (event.part.is_range() && !read_ahead_.TreeFits()) reused_.NoteRead(event.part, event.time);
  }
  return !events.empty() || !announcements.empty() || !answers.empty();
}

void PredictorThread::ForgetEndedHints() {
  if (!read_ahead_.has_hints() || predictor_.HasRanges(Clock::now())) return;
  const Lock lock(inbox_->mutex);
  if (inbox_->announcements.empty()) read_ahead_.ForgetHints();
}

std::vector<JobReport> PredictorThread::Report() {
  const Lock lock(mutex_);
  Work();
  FinishRound();
  return predictor_.Report(Clock::now());
}

uint64_t PredictorThread::Fetch(const Entry& file, const WindowItem& item) {
  const FilePart part = item.part;
  const ByteRange widened{Excess(part.range().begin, item.margin), part.range().end + item.margin};
  const ByteRange range =
      part.is_range() ? widened.Intersect({0, file.size}) : read_ahead_.FirstPart(file, item.most_bytes);
  const Result<Location> location = catalog_.Locate(file);
  if (!location.ok() || range.empty() || file.is_inline) return 0;
  if (part.is_range() && !read_ahead_.TreeFits()) reused_.NoteFetch(part, item.is_needed_again, Clock::now());
  // The kernel denies having what a reader still waits for, and by the time of its answer that may be gone
  // here.
  if (ask_page_cache_ && served_.Contains(file.id) &&
      !fetcher_.IsDownloading(location->object, location->Holding(range))) {
    // A range may share the pages at its ends with its neighbours.
    ask_page_cache_(file.id, part.is_range() ? std::midpoint(range.begin, range.end - 1) : range.end - 1,
                    [inbox = inbox_, part, range](bool held) {
                      inbox->Add(Answer{part, range, held});
                    });
  } else {
    Download(file, *location, part, range);
  }
  return location->object.Widen(location->Holding(range)).size() + kOverhead;
}

void PredictorThread::Download(const Entry& file, const Location& location, FilePart part, ByteRange range) {
  if (IoRing* ring = IoRing::Offered(); ring != nullptr && !ring->has_room()) ring->Advance();
  const bool no_store = !survey_.IsWorthKeeping(file.id);
  const ByteRange stored = location.object.Widen(location.Holding(range));
  if (file.member.empty() && !part.is_range()) {
    batch_.Add(location.object, stored, ReadAheadOptions(no_store));
  } else {
    (no_store ? no_store_ranges_ : ranges_).Add(location.object, stored);
  }
}

void PredictorThread::FinishRound() {
  for (const bool no_store : {false, true}) {
    for (const auto& [object, ranges] : (no_store ? no_store_ranges_ : ranges_).Take()) {
      for (const ByteRange range : ranges) batch_.Add(object, range, ReadAheadOptions(no_store));
    }
  }
  batch_.Flush();
}

int64_t PredictorThread::JobOf(int32_t thread) {
  const std::string status = ReadProcessStatus(thread);
  const std::optional<uint64_t> process = ParseUnsigned(StatusField(status, "Tgid"));
  if (process != static_cast<uint64_t>(thread)) return static_cast<int64_t>(process.value_or(thread));
  return static_cast<int64_t>(ParseUnsigned(StatusField(status, "PPid")).value_or(thread));
}

void PredictorThread::Solve(std::function<void()> task) {
  solver_.Submit([this, task = std::move(task)] {
    (void)setpriority(PRIO_PROCESS, ThreadId(), kSolversNiceness);
    Guard(task);
  });
}

}  // namespace feedfs
