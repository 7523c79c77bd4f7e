// What the Scheduler knows of a download and of its requests. Private to it; its mutex guards what changes,
// unless that is atomic.
#pragma once

#include "base/mutex.h"
#include "cache/fetch/scheduler.h"

namespace feedfs {

struct Scheduler::Download {
  enum class State { kNew, kQueued, kInFlight, kPaused, kDone };

  Download(ObjectRef wanted, ByteRange range, Priority first_priority, std::shared_ptr<ReadSink> receiver)
      : object(std::move(wanted)),
        sink(std::move(receiver)),
        end(range.end),
        next(range.begin),
        priority(first_priority) {}

  // Not under the Scheduler's mutex.
  void End(const Status& status) {
    Lock lock(delivering);
    ended = true;
    lock.unlock();
    sink->OnDone(status);
  }

  const ObjectRef object;
  const std::shared_ptr<ReadSink> sink;
  const uint64_t end;
  Mutex delivering;
  std::atomic<uint64_t> next;  // The first byte that the sink lacks.
  std::atomic<bool> ended = false;
  std::atomic<bool> hedgeable = true;
  std::atomic<Priority> priority;

  State state = State::kNew;
  int attempts = 0;        // In flight.
  int failures = 0;        // In a row.
  TimePoint timeout_from;  // The first attempt, the latest progress, or the arrival of a reader.
  TimePoint judged_at;     // Its speed, with `next` as it was then.
  uint64_t judged_next = 0;
  bool holds_prefetching = false;
  std::multimap<TimePoint, std::shared_ptr<Download>>::iterator pause;
};

// One request for what a download lacked when it was sent.
struct Scheduler::Attempt : ReadSink {
  Attempt(Scheduler& owner, std::shared_ptr<Download> subject, uint64_t from)
      : scheduler(owner), download(std::move(subject)), range{from, download->end} {}

  // Passes on whatever is new of `bytes`: a hedge may have brought them already.
  void OnData(std::string_view bytes) override {
    scheduler.bytes_received_ += bytes.size();
    const uint64_t offset = range.begin + std::exchange(received, received + bytes.size());
    const Lock lock(download->delivering);
    if (download->ended || offset + bytes.size() <= download->next) return;
    download->sink->OnData(bytes.substr(download->next - offset));
    download->next = offset + bytes.size();
  }
  void OnDone(Status status) override { scheduler.OnAttemptDone(*this, std::move(status)); }
  bool is_urgent() const override { return download->priority == Priority::kReader; }
  bool is_abandoned() const override { return download->ended; }
  bool is_hedge() const override { return hedges; }
  void OnRangeIgnored() override { download->hedgeable = false; }

  Scheduler& scheduler;
  const std::shared_ptr<Download> download;
  const ByteRange range;
  const TimePoint sent_at = Clock::now();
  uint64_t received = 0;  // The source's thread's.
  uint64_t round = 0;
  bool hedges = false;
  bool for_reader = false;
  bool stalled = false;  // It no longer counts against the readers' window.
  std::list<Attempt*>::iterator place;
};

}  // namespace feedfs
