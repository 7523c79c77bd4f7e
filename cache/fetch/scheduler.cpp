#include "cache/fetch/scheduler.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/thread.h"
#include "cache/fetch/concurrency_limit.h"
#include "cache/fetch/download.h"

namespace feedfs {
namespace {

constexpr Duration kWarningInterval = 10s;
constexpr Duration kReviewInterval = 50ms;
constexpr int kMostAttemptsAtOnce = 3;
constexpr size_t kSentAtOnce = 16;

}  // namespace

Scheduler::Scheduler(ByteSource& source, const SchedulerOptions& options)
    : source_(source),
      options_(options),
      limit_(std::make_unique<ConcurrencyLimit>(options.max_requests)),
      hedging_(options.hedge_after) {
  window_ = limit_->size();
}

Scheduler::~Scheduler() { Stop(); }

void Scheduler::Start() {
  timer_ = StartThread("feedfs-retry", [this] { RunTimer(); });
}

void Scheduler::Stop() {
  Lock lock(mutex_);
  if (std::exchange(stopping_, true)) return;
  changed_.notify_all();
  changed_.wait(lock, [&]() REQUIRES(mutex_) { return sending_ == 0; });
  lock.unlock();
  if (timer_.joinable()) timer_.join();
  source_.Stop();

  lock.lock();
  while (!paused_.empty()) EndPause(std::shared_ptr(paused_.begin()->second));
  std::vector<std::shared_ptr<Download>> cancelled;
  for (auto& queue : queues_) {
    for (const auto& download : std::exchange(queue, {})) {
      if (std::exchange(download->state, Download::State::kDone) == Download::State::kQueued)
        cancelled.push_back(download);
    }
  }
  lock.unlock();
  for (const auto& download : cancelled) download->End(Stopping());
}

std::shared_ptr<Scheduler::Download> Scheduler::NewDownload(const ObjectRef& object, ByteRange range,
                                                            Priority priority,
                                                            std::shared_ptr<ReadSink> sink) {
  return std::make_shared<Download>(object, range, priority, std::move(sink));
}

void Scheduler::Queue(const std::shared_ptr<Download>& download) {
  download->state = Download::State::kQueued;
  auto& queue = queues_[static_cast<size_t>(download->priority.load())];
  // A retry has waited its turn once.
  queue.insert(download->failures > 0 ? queue.begin() : queue.end(), download);
}

void Scheduler::Promote(const std::shared_ptr<Download>& download, Priority priority) {
  if (priority >= download->priority) return;
  const Lock lock(mutex_);
  if (priority >= download->priority) return;
  download->priority = priority;
  if (download->state == Download::State::kQueued) Queue(download);
  if (priority != Priority::kReader) return;
  download->failures = 0;
  download->timeout_from = Clock::now();
  if (download->state == Download::State::kPaused) EndPause(download);
}

std::shared_ptr<Scheduler::Attempt> Scheduler::TakeNext() {
  for (const Priority priority : {Priority::kReader, Priority::kReadAhead, Priority::kFill}) {
    auto& queue = queues_[static_cast<size_t>(priority)];
    while (!queue.empty() &&
           (queue.front()->state != Download::State::kQueued || queue.front()->priority != priority)) {
      queue.pop_front();
    }
    if (queue.empty()) continue;
    const bool for_reader = priority == Priority::kReader;
    if (!for_reader && (readers_throttled_ > 0 || bytes_in_flight_ >= options_.max_prefetch_bytes)) break;
    if (priority == Priority::kFill && options_.holds_fills()) break;
    if (readers_in_flight_ >= options_.max_requests) break;
    if ((for_reader ? readers_in_flight_ - readers_stalled_ : in_flight()) >= limit_->size()) {
      limit_->OnFull(Clock::now());
      break;
    }
    const std::shared_ptr<Download> download = std::move(queue.front());
    queue.pop_front();
    download->state = Download::State::kInFlight;
    std::shared_ptr<Attempt> attempt = NewAttempt(download, download->next);
    if (download->failures == 0) {
      // Queuing behind an outage counts against a reader's timeout. Queuing behind progress does not.
      download->timeout_from =
          for_reader ? std::max(download->timeout_from, last_progress_) : attempt->sent_at;
    }
    return attempt;
  }
  return nullptr;
}

std::shared_ptr<Scheduler::Attempt> Scheduler::NewAttempt(const std::shared_ptr<Download>& download,
                                                          uint64_t from) {
  auto attempt = std::make_shared<Attempt>(*this, download, from);
  attempt->round = limit_->round();
  attempt->hedges = download->attempts++ > 0;
  attempt->for_reader = download->priority == Priority::kReader && !attempt->hedges;
  attempt->place = in_flight_.insert(in_flight_.end(), attempt.get());
  download->judged_at = attempt->sent_at;
  download->judged_next = attempt->range.begin;
  readers_in_flight_ += attempt->for_reader ? 1 : 0;
  bytes_in_flight_ += attempt->range.size();
  ++stats_.requests;
  if (next_review_ == TimePoint::max()) {
    next_review_ = attempt->sent_at + kReviewInterval;
    changed_.notify_all();
  }
  return attempt;
}

void Scheduler::Send(std::vector<std::shared_ptr<Attempt>> attempts) {
  if (attempts.empty()) return;
  ++sending_;
  {
    const Unlock unlocked(mutex_);
    for (const std::shared_ptr<Attempt>& attempt : std::exchange(attempts, {})) {
      try {
        source_.Read(attempt->download->object, attempt->range, attempt);
      } catch (const std::exception& error) {
        attempt->OnDone(IoError(error.what()));
      }
    }
  }
  if (--sending_ == 0 && stopping_) changed_.notify_all();
}

void Scheduler::SendAllowed() {
  for (bool more = true; more && !stopping_;) {
    std::vector<std::shared_ptr<Attempt>> attempts;
    while (attempts.size() < kSentAtOnce && attempts.emplace_back(TakeNext())) {
    }
    more = attempts.back() != nullptr;
    if (!more) attempts.pop_back();
    Send(std::move(attempts));
  }
}

void Scheduler::Pump(Downloads fresh) {
  const TimePoint now = fresh.empty() ? TimePoint() : Clock::now();
  Lock lock(mutex_);
  if (stopping_) {
    lock.unlock();
    for (const std::shared_ptr<Download>& download : fresh) download->End(Stopping());
    return;
  }
  for (const std::shared_ptr<Download>& download : std::exchange(fresh, {})) {
    download->timeout_from = now;
    Queue(download);
  }
  SendAllowed();
}

void Scheduler::Satisfy(const std::shared_ptr<Download>& download, std::string_view bytes) {
  Lock lock(mutex_);
  if (download->state != Download::State::kQueued) return;
  download->state = Download::State::kDone;
  lock.unlock();
  download->sink->OnData(bytes.substr(download->next, download->end - download->next));
  download->End({});
}

void Scheduler::CountOutcome(const Attempt& attempt, const Status& status, TimePoint now) {
  in_flight_.erase(attempt.place);
  --attempt.download->attempts;
  readers_in_flight_ -= attempt.for_reader ? 1 : 0;
  readers_stalled_ -= attempt.stalled ? 1 : 0;
  bytes_in_flight_ -= attempt.range.size();
  // One that lost to a hedge says nothing of the others.
  if (attempt.download->state == Download::State::kDone) return;
  const Duration took = now - attempt.sent_at;
  stats_.throttled += status.code() == Code::kThrottled ? 1 : 0;
  limit_->OnReply(attempt.round, status, attempt.received, took, now);
  window_.store(limit_->size(), std::memory_order_relaxed);
  if (status.transient()) stats_.latest_failure = status.message();
  if (!status.ok()) return;
  stats_.latest_failure.clear();
  stats_.latency += (took - stats_.latency) / 32;
  latency_.store(stats_.latency, std::memory_order_relaxed);
  usual_bytes_in_flight_.store((31 * usual_bytes_in_flight_ + bytes_in_flight_) / 32,
                               std::memory_order_relaxed);
  hedging_.OnSuccess(attempt.received, took, attempt.hedges);
}

void Scheduler::OnAttemptDone(const Attempt& attempt, Status status) {
  const std::shared_ptr<Download> download = attempt.download;
  Lock lock(mutex_);
  const TimePoint now = Clock::now();
  CountOutcome(attempt, status, now);
  if (download->next == download->end) status = {};
  if (attempt.received > 0) {
    download->failures = 0;
    download->timeout_from = last_progress_ = now;
  }
  std::vector<std::shared_ptr<Download>> ended;
  const bool refused = !status.ok() && !status.transient();
  if (refused) download->hedgeable = false;
  // A failed request does not end a download that has another in flight.
  const bool goes_on = download->state == Download::State::kDone ||
                       (!status.ok() && download->attempts > 0) ||
                       (status.transient() && ScheduleRetry(download, status));
  if (!goes_on) {
    download->state = Download::State::kDone;
    if (status.transient()) ended = TakeOverdueReaders(now);
    ended.push_back(download);
  }
  SendAllowed();
  lock.unlock();

  if (!ended.empty() && status.transient())
    status = status.Wrap("gave up after " + FormatDuration(options_.retry_for) + " (see --retry-for): ");
  for (const std::shared_ptr<Download>& each : ended) each->End(status);
}

// Returns the hedges that are to be sent.
std::vector<std::shared_ptr<Scheduler::Attempt>> Scheduler::ReviewSlow(TimePoint now) {
  std::vector<std::shared_ptr<Attempt>> hedges;
  for (Attempt* attempt : in_flight_) {
    // The rest are younger still.
    if (now - attempt->sent_at < hedging_.WaitFor(stats_.latency, true)) break;
    Download& download = *attempt->download;
    const uint64_t next = download.next;
    const Duration watched = now - download.judged_at;
    if (download.state == Download::State::kDone || next == download.end ||
        watched < hedging_.WaitFor(stats_.latency, download.priority == Priority::kReader))
      continue;
    download.judged_at = now;
    if (!hedging_.IsSlow(next - std::exchange(download.judged_next, next), watched)) continue;
    if (attempt->for_reader && !std::exchange(attempt->stalled, true)) ++readers_stalled_;
    const bool may = download.hedgeable && download.attempts < kMostAttemptsAtOnce &&
                     readers_throttled_ == 0 && in_flight() < options_.max_requests &&
                     now < download.timeout_from + options_.retry_for;
    if (may && hedging_.TakeHedge()) hedges.push_back(NewAttempt(attempt->download, next));
  }
  stats_.hedged += hedges.size();
  next_review_ = in_flight_.empty() ? TimePoint::max() : now + kReviewInterval;
  return hedges;
}

// Times out queued downloads too: an outage shrinks the window, so most would never be sent, nor fail.
std::vector<std::shared_ptr<Scheduler::Download>> Scheduler::TakeOverdueReaders(TimePoint now) {
  std::vector<std::shared_ptr<Download>> overdue;
  for (const std::shared_ptr<Download>& download : queues_[static_cast<size_t>(Priority::kReader)]) {
    const bool patient = now < std::max(download->timeout_from, last_progress_) + options_.retry_for;
    if (download->state != Download::State::kQueued || patient) continue;
    download->state = Download::State::kDone;
    overdue.push_back(download);
  }
  return overdue;
}

bool Scheduler::ScheduleRetry(const std::shared_ptr<Download>& download, const Status& failure) {
  const TimePoint now = Clock::now();
  const TimePoint deadline = download->timeout_from + options_.retry_for;
  // One retry is always allowed: the first attempt may have met a closed connection, or found the region.
  if (now >= deadline && download->failures > 0) return false;
  if (now - std::max(download->timeout_from, last_warning_) > kWarningInterval) {
    last_warning_ = now;
    LogWarning("still trying to read {}: {}", download->object.key, failure.message());
  }
  ++stats_.retries;
  download->state = Download::State::kPaused;
  download->holds_prefetching = download->priority == Priority::kReader && failure.code() == Code::kThrottled;
  readers_throttled_ += download->holds_prefetching ? 1 : 0;
  download->pause = paused_.emplace(std::min(deadline, now + Backoff(++download->failures)), download);
  if (download->pause == paused_.begin()) changed_.notify_all();
  return true;
}

void Scheduler::EndPause(const std::shared_ptr<Download>& download) {
  readers_throttled_ -= std::exchange(download->holds_prefetching, false) ? 1 : 0;
  Queue(download);
  paused_.erase(download->pause);
}

void Scheduler::RunTimer() {
  Lock lock(mutex_);
  while (!stopping_) {
    const TimePoint due = std::min(next_review_, paused_.empty() ? TimePoint::max() : paused_.begin()->first);
    if (due > Clock::now()) {
      if (due == TimePoint::max()) {
        changed_.wait(lock);
      } else {
        changed_.wait_until(lock, due);
      }
      continue;
    }
    if (due == next_review_) {
      Send(ReviewSlow(Clock::now()));
    } else {
      EndPause(std::shared_ptr(paused_.begin()->second));
    }
    SendAllowed();
  }
}

SchedulerStats Scheduler::stats() const {
  const Lock lock(mutex_);
  SchedulerStats stats = stats_;
  stats.bytes = bytes_received_;
  stats.in_flight = in_flight();
  stats.window = limit_->size();
  return stats;
}

}  // namespace feedfs
