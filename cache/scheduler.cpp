#include "cache/scheduler.h"

#include <fmt/core.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/thread.h"

namespace feedfs {
namespace {

constexpr Duration kWarningInterval = std::chrono::seconds(10);

}  // namespace

struct Scheduler::Download {
  enum class State { kQueued, kInFlight, kPaused, kDone };

  const ObjectRef object;
  const std::shared_ptr<ReadSink> sink;
  ByteRange range;  // What is still missing.
  Priority priority;
  State state = State::kQueued;
  int failures = 0;         // In a row.
  TimePoint patience_from;  // The first attempt, the latest progress, or the arrival of a reader.
  TimePoint sent_at;
  uint64_t round = 0;
  bool sent_for_reader = false;
  bool holds_prefetching = false;
  std::multimap<TimePoint, std::shared_ptr<Download>>::iterator pause;
};

// One request for what a download still lacks.
class Scheduler::Attempt : public ReadSink {
 public:
  Attempt(Scheduler& scheduler, std::shared_ptr<Download> download)
      : scheduler_(scheduler), download_(std::move(download)) {}

  void OnData(std::string_view bytes) override {
    received_ += bytes.size();
    scheduler_.bytes_received_ += bytes.size();
    download_->sink->OnData(bytes);
  }
  void OnDone(Status status) override { scheduler_.OnAttemptDone(download_, received_, std::move(status)); }
  bool is_urgent() const override {
    const std::lock_guard lock(scheduler_.mutex_);
    return download_->priority == Priority::kReader;
  }

 private:
  Scheduler& scheduler_;
  const std::shared_ptr<Download> download_;
  uint64_t received_ = 0;
};

Scheduler::Scheduler(ByteSource& source, SchedulerOptions options)
    : source_(source), options_(options), window_(options.max_requests) {}

void Scheduler::Start() {
  timer_ = StartThread("feedfs-retry", [this] { RunTimer(); });
}

void Scheduler::Stop() {
  std::unique_lock lock(mutex_);
  if (std::exchange(stopping_, true)) return;
  changed_.notify_all();
  changed_.wait(lock, [&] { return sending_ == 0; });
  lock.unlock();
  if (timer_.joinable()) timer_.join();
  source_.Stop();

  lock.lock();
  while (!paused_.empty()) EndPause(std::shared_ptr(paused_.begin()->second));
  std::vector<std::shared_ptr<Download>> cancelled;
  for (auto& queue : queues_) {
    for (const auto& download : std::exchange(queue, {})) {
      if (std::exchange(download->state, Download::State::kDone) == Download::State::kQueued) {
        cancelled.push_back(download);
      }
    }
  }
  lock.unlock();
  for (const auto& download : cancelled) download->sink->OnDone(Stopping());
}

std::shared_ptr<Scheduler::Download> Scheduler::Enqueue(const ObjectRef& object, ByteRange range,
                                                        Priority priority, std::shared_ptr<ReadSink> sink) {
  auto download = std::make_shared<Download>(Download{object, std::move(sink), range, priority});
  const std::lock_guard lock(mutex_);
  download->patience_from = Clock::now();
  Queue(download);
  return download;
}

void Scheduler::Queue(const std::shared_ptr<Download>& download) {
  download->state = Download::State::kQueued;
  auto& queue = queues_[static_cast<size_t>(download->priority)];
  // A retry has waited its turn once.
  queue.insert(download->failures > 0 ? queue.begin() : queue.end(), download);
}

void Scheduler::Promote(const std::shared_ptr<Download>& download, Priority priority) {
  const std::lock_guard lock(mutex_);
  if (priority >= download->priority) return;
  download->priority = priority;
  if (download->state == Download::State::kQueued) Queue(download);
  if (priority != Priority::kReader) return;
  download->failures = 0;
  download->patience_from = Clock::now();
  if (download->state == Download::State::kPaused) EndPause(download);
}

std::shared_ptr<Scheduler::Download> Scheduler::TakeNext() {
  for (const Priority priority : {Priority::kReader, Priority::kReadAhead, Priority::kFill}) {
    auto& queue = queues_[static_cast<size_t>(priority)];
    while (!queue.empty() &&
           (queue.front()->state != Download::State::kQueued || queue.front()->priority != priority)) {
      queue.pop_front();
    }
    if (queue.empty()) continue;
    const bool for_reader = priority == Priority::kReader;
    if (!for_reader && (held_ || readers_throttled_ > 0 || bytes_in_flight_ >= options_.max_prefetch_bytes))
      break;
    if ((for_reader ? readers_in_flight_ : stats_.in_flight) >= window_.size()) {
      window_.OnFull();
      break;
    }
    std::shared_ptr<Download> download = std::move(queue.front());
    queue.pop_front();
    download->state = Download::State::kInFlight;
    download->sent_at = Clock::now();
    if (download->failures == 0) {
      // Queuing behind an outage counts against a reader's patience. Queuing behind progress does not.
      download->patience_from =
          for_reader ? std::max(download->patience_from, last_progress_) : download->sent_at;
    }
    download->round = window_.round();
    download->sent_for_reader = for_reader;
    readers_in_flight_ += for_reader ? 1 : 0;
    bytes_in_flight_ += download->range.size();
    ++stats_.in_flight;
    ++stats_.requests;
    return download;
  }
  return nullptr;
}

void Scheduler::Pump() {
  std::unique_lock lock(mutex_);
  while (const std::shared_ptr<Download> download = stopping_ ? nullptr : TakeNext()) {
    const ByteRange range = download->range;
    ++sending_;
    lock.unlock();
    source_.Read(download->object, range, std::make_shared<Attempt>(*this, download));
    lock.lock();
    if (--sending_ == 0 && stopping_) changed_.notify_all();
  }
}

void Scheduler::OnAttemptDone(const std::shared_ptr<Download>& download, uint64_t received, Status status) {
  std::unique_lock lock(mutex_);
  const TimePoint now = Clock::now();
  --stats_.in_flight;
  readers_in_flight_ -= download->sent_for_reader ? 1 : 0;
  bytes_in_flight_ -= download->range.size();
  stats_.throttled += status.code() == Code::kThrottled ? 1 : 0;
  window_.OnReply(download->round, status, received, now - download->sent_at);
  if (status.ok()) stats_.latency += (now - download->sent_at - stats_.latency) / 32;
  download->range.begin += received;
  if (download->range.empty()) status = {};
  if (received > 0) {
    download->failures = 0;
    download->patience_from = last_progress_ = now;
  }
  const bool retrying = status.transient() && ScheduleRetry(download, status);
  std::vector<std::shared_ptr<Download>> ended;
  if (!retrying) {
    download->state = Download::State::kDone;
    if (status.transient()) ended = TakeOverdueReaders(now);
    ended.push_back(download);
  }
  lock.unlock();

  Pump();
  if (retrying) return;
  if (status.transient()) {
    status = {status.code(), fmt::format("gave up after {} (see --retry-for): {}",
                                         FormatDuration(options_.retry_for), status.message())};
  }
  for (const std::shared_ptr<Download>& each : ended) each->sink->OnDone(status);
}

// In an outage the window is so small that most readers' downloads would never get a turn to give up in.
std::vector<std::shared_ptr<Scheduler::Download>> Scheduler::TakeOverdueReaders(TimePoint now) {
  std::vector<std::shared_ptr<Download>> overdue;
  for (const std::shared_ptr<Download>& download : queues_[static_cast<size_t>(Priority::kReader)]) {
    const bool patient = now < std::max(download->patience_from, last_progress_) + options_.retry_for;
    if (download->state != Download::State::kQueued || patient) continue;
    download->state = Download::State::kDone;
    overdue.push_back(download);
  }
  return overdue;
}

bool Scheduler::ScheduleRetry(const std::shared_ptr<Download>& download, const Status& failure) {
  const TimePoint now = Clock::now();
  const TimePoint deadline = download->patience_from + options_.retry_for;
  // One retry is always allowed: the first attempt may have met a closed connection, or found the region.
  if (now >= deadline && download->failures > 0) return false;
  if (now - std::max(download->patience_from, last_warning_) > kWarningInterval) {
    last_warning_ = now;
    LogWarning(fmt::format("still trying to read {}: {}", download->object.key, failure.message()));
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
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (paused_.empty()) {
      changed_.wait(lock);
    } else if (const TimePoint due = paused_.begin()->first; due > Clock::now()) {
      changed_.wait_until(lock, due);
    } else {
      EndPause(std::shared_ptr(paused_.begin()->second));
      lock.unlock();
      Pump();
      lock.lock();
    }
  }
}

SchedulerStats Scheduler::stats() const {
  const std::lock_guard lock(mutex_);
  SchedulerStats stats = stats_;
  stats.bytes = bytes_received_;
  stats.window = window_.size();
  return stats;
}

}  // namespace feedfs
