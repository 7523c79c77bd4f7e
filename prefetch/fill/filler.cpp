#include "prefetch/fill/filler.h"

#include <fmt/core.h>

#include "base/thread.h"
#include "prefetch/fill/member_ranges.h"

namespace feedfs {
namespace {

using State = FillProgress::State;

constexpr uint64_t kRequestSize = 4 * kMiB;
constexpr uint64_t kMaxFailuresInARow = 1000;
constexpr uint64_t kEntriesPerMeasuringTurn = 4096;
constexpr uint64_t kEntriesPerRequestingTurn = 128;
// Long enough to outlast a model's compilation; short enough to bound what a wrong guess downloads.
constexpr Duration kPauseAfter = std::chrono::minutes(2);
// For the next list of an order that comes in pieces.
constexpr Duration kWaitForList = std::chrono::milliseconds(500);
constexpr Duration kPollInterval = std::chrono::milliseconds(250);

}  // namespace

// What all fills together have handed to the Fetcher that is not yet on disk.
struct Filler::Window {
  const uint64_t max_chunks;
  const uint64_t max_bytes;

  std::mutex mutex;  // Guards the rest, and the counters of every Job.
  std::condition_variable changed;
  uint64_t chunks = 0;
  uint64_t bytes = 0;
  std::vector<std::shared_ptr<Job>> arrivals;
  bool woken = false;
  bool stopping = false;

  bool IsFull() {
    const std::lock_guard lock(mutex);
    return chunks >= max_chunks || bytes >= max_bytes;
  }
  void Wake() {
    if (!std::exchange(woken, true)) changed.notify_one();
  }
};

class Filler::Job : public PrefetchObserver, public std::enable_shared_from_this<Job> {
 public:
  Job(const FillRequest& request, std::shared_ptr<Window> window, const Fetcher& fetcher,
      std::string remedy_if_stale)
      : fill(std::make_shared<Fill>(request)),
        next(request.scope.top.id),
        window_(std::move(window)),
        fetcher_(fetcher),
        remedy_if_stale_(std::move(remedy_if_stale)) {}

  void OnStarted(uint64_t bytes) override {
    const std::lock_guard lock(window_->mutex);
    ++unsettled_;
    ++window_->chunks;
    window_->bytes += bytes;
  }

  void OnSettled(uint64_t bytes, const Status& status) override {
    fill->Update([&](FillProgress& progress) {
      if (status.ok()) progress.cached_bytes = std::min(progress.bytes, progress.cached_bytes + bytes);
      if (!status.ok() && progress.problem.empty())
        progress.problem = status.message() + (status.code() == Code::kStale ? remedy_if_stale_ : "");
    });
    const std::lock_guard lock(window_->mutex);
    // One object that has changed or is archived is no reason to give up on the others. A full cache, an
    // outage or a long run of refusals is.
    failures_in_a_row_ = status.ok() ? 0 : failures_in_a_row_ + 1;
    if (status.transient() || status.code() == Code::kNoSpace || failures_in_a_row_ > kMaxFailuresInARow) {
      fill->Cancel();
    }
    --window_->chunks;
    window_->bytes -= bytes;
    const bool has_room =
        4 * window_->chunks < 3 * window_->max_chunks && 4 * window_->bytes < 3 * window_->max_bytes;
    if (--unsettled_ == 0 || has_room) window_->Wake();
  }

  bool HasUnsettled() const {
    const std::lock_guard lock(window_->mutex);
    return unsettled_ > 0;
  }

  void Finish(State state, const std::string& problem) const {
    fill->Update([&](FillProgress& progress) {
      if (progress.problem.empty()) progress.problem = problem;
      progress.state = state == State::kDone && !progress.problem.empty() ? State::kFailed : state;
      if (progress.state == State::kDone) progress.cached_bytes = progress.bytes;
      progress.finished_at = Clock::now();
      progress.waits_at_finish = fetcher_.waits();
    });
  }

  // The rest belongs to the Filler's thread.
  const std::shared_ptr<Fill> fill;
  EntryId next;
  uint64_t next_offset = 0;
  uint64_t entries_left = 0;  // To request.
  uint64_t missing_files = 0;
  MemberRanges members;                                                          // While measuring.
  std::deque<std::pair<std::shared_ptr<const ObjectRef>, ByteRange>> stretches;  // Of archives, to request.

 private:
  const std::shared_ptr<Window> window_;
  const Fetcher& fetcher_;
  const std::string remedy_if_stale_;
  uint64_t unsettled_ = 0;
  uint64_t failures_in_a_row_ = 0;
};

// The window is several times what can be in flight, because chunks stay in it while they wait for the disk.
Filler::Filler(const Catalog& catalog, Fetcher& fetcher)
    : catalog_(catalog),
      fetcher_(fetcher),
      window_(
          new Window{6 * static_cast<uint64_t>(fetcher.options().max_requests), fetcher.options().memory}) {}

void Filler::Stop() {
  std::unique_lock lock(window_->mutex);
  window_->stopping = true;
  window_->Wake();
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

std::shared_ptr<Fill> Filler::Add(const FillRequest& request) {
  const auto job = std::make_shared<Job>(request, window_, fetcher_, catalog_.RemedyIfStale());
  const std::lock_guard lock(window_->mutex);
  std::string problem = window_->stopping ? Stopping().message() : "";
  try {
    if (problem.empty() && !thread_.joinable()) thread_ = StartThread("feedfs-fill", [this] { Run(); });
  } catch (const std::system_error& error) {
    problem = error.what();
  }
  if (!problem.empty()) {
    job->Finish(State::kFailed, problem);
  } else {
    window_->arrivals.push_back(job);
    window_->Wake();
  }
  return job->fill;
}

void Filler::Run() {
  bool busy = false;
  while (true) {
    std::unique_lock lock(window_->mutex);
    const auto woken = [&] { return window_->woken; };
    if (jobs_.empty() && lists_.empty()) window_->changed.wait(lock, woken);
    if (!busy) window_->changed.wait_for(lock, kPollInterval, woken);
    window_->woken = false;
    for (std::shared_ptr<Job>& job : std::exchange(window_->arrivals, {}))
      (job->fill->request().files.empty() ? jobs_ : lists_).push_back(std::move(job));
    if (window_->stopping) break;
    lock.unlock();

    busy = StepLists();
    for (const std::shared_ptr<Job>& job : jobs_) busy = TryStep(*job) || busy;
    jobs_.remove_if([](const auto& job) { return job->fill->progress().finished(); });
    if (!jobs_.empty()) jobs_.splice(jobs_.end(), jobs_, jobs_.begin());  // Another gets the window first.
  }
  jobs_.splice(jobs_.end(), lists_);
  for (const std::shared_ptr<Job>& job : std::exchange(jobs_, {}))
    job->Finish(State::kFailed, Stopping().message());
}

// Returns whether they could do more at once.
bool Filler::StepLists() {
  bool busy = false;
  for (const std::shared_ptr<Job>& job : lists_) {
    busy = TryStep(*job) || busy;
    if (job->stretches.empty() || job->fill->state() != State::kRunning) continue;
    guesses_wait_until_ = Clock::now() + kWaitForList;
    break;
  }
  lists_.remove_if([](const auto& job) { return job->fill->progress().finished(); });
  return busy;
}

bool Filler::TryStep(Job& job) {
  try {
    return Step(job);
  } catch (const std::exception& error) {
    job.Finish(State::kFailed, error.what());  // Reads do not depend on a fill.
    return false;
  }
}

// Returns whether the job could do more at once.
bool Filler::Step(Job& job) {
  Fill& fill = *job.fill;
  if (fill.cancelled()) {
    job.Finish(State::kFailed, "it was cancelled");
    return false;
  }
  if (fill.state() == State::kMeasuring) {
    fill.request().files.empty() ? Measure(job) : ListStretches(job);
    return true;
  }
  if (job.entries_left == 0 && job.stretches.empty()) {
    if (!job.HasUnsettled()) job.Finish(State::kDone, "");
    return false;
  }
  const bool pause = !fill.request().explicit_request && Clock::now() - fill.last_read() > kPauseAfter;
  fill.Update([&](FillProgress& progress) { progress.state = pause ? State::kPaused : State::kRunning; });
  const bool is_guess = !fill.request().explicit_request && fill.request().files.empty();
  if (pause || window_->IsFull() || (is_guess && Clock::now() < guesses_wait_until_)) return false;
  job.stretches.empty() ? Request(job) : RequestStretches(job);
  return true;
}

void Filler::Measure(Job& job) {
  const Scope& scope = job.fill->request().scope;
  // The catalog has a folder's totals, so a hopeless one need not be gone through.
  if (const uint64_t capacity = fetcher_.Capacity(), size = catalog_.CachedSize(scope.top);
      !scope.shallow && size > capacity) {
    job.fill->Update([&](FillProgress& progress) { progress.bytes = size; });
    return job.Finish(State::kTooLarge,
                      fmt::format("its {} do not fit a cache of {}", FormatSize(size), FormatSize(capacity)));
  }
  FillProgress found;
  const auto count_missing = [&](const ObjectRef& object, ByteRange range) {
    const uint64_t missing = fetcher_.MissingBytes(object, range);
    found.bytes += range.size();
    found.cached_bytes += range.size() - missing;
    job.missing_files += missing > 0 ? 1 : 0;
    return missing;
  };
  const EntryId end = std::min(scope.top.end, job.next + kEntriesPerMeasuringTurn);
  const Status status = catalog_.ForEachFile(job.next, end, [&](const Entry& file, std::string_view path) {
    if (!scope.Covers(file)) return true;
    ++found.files;
    const Location at = catalog_.Locate(file, path);
    file.member.empty()
        ? void(count_missing(at.object, at.Holding()))
        : job.members.Add(at.object, fetcher_.Widen(at.object, file.size > 0 ? at.Holding() : ByteRange()));
    return true;
  });
  if (!status.ok()) return job.Finish(State::kFailed, status.message());
  for (const auto& [object, ranges] :
       end == scope.top.end ? job.members.Take() : std::vector<MemberRanges::InObject>()) {
    const auto shared = std::make_shared<const ObjectRef>(object);
    for (const ByteRange range : ranges) {
      if (count_missing(object, range) > 0) job.stretches.emplace_back(shared, range);
    }
  }
  job.fill->Update([&](FillProgress& progress) {
    progress.files += found.files;
    progress.bytes += found.bytes;
    progress.cached_bytes += found.cached_bytes;
  });
  job.next = end;
  if (end == scope.top.end) CheckFit(job);
}

void Filler::ListStretches(Job& job) {
  for (const FileNumber number : job.fill->request().files) {
    const Result<Entry> file = catalog_.Get(number);
    const Result<Location> at = file.ok() ? catalog_.Locate(*file) : file.status();
    if (!at.ok()) return job.Finish(State::kFailed, at.status().message());
    if (file->size > 0)
      job.stretches.emplace_back(std::make_shared<const ObjectRef>(at->object), at->Holding());
  }
  job.fill->Update([](FillProgress& progress) { progress.state = State::kRunning; });
}

void Filler::CheckFit(Job& job) {
  const FillRequest& request = job.fill->request();
  const FillProgress own = job.fill->progress();
  const uint64_t missing = own.bytes - own.cached_bytes;
  if (missing == 0) return job.Finish(State::kDone, "");
  if (fetcher_.options().offline) {
    return job.Finish(State::kFailed, FormatSize(missing) + " are not cached, and the mount is --offline");
  }
  uint64_t room = fetcher_.Room(request.stale_before);
  for (const std::shared_ptr<Job>& other : jobs_) {
    const FillProgress theirs = other->fill->progress();
    const Scope& scope = other->fill->request().scope;
    if (theirs.state == State::kRunning && !scope.Covers(request.scope) && !request.scope.Covers(scope)) {
      room = Excess(room, theirs.bytes - theirs.cached_bytes);
    }
  }
  if (const uint64_t needed = CacheFootprint(missing, job.missing_files); needed > room) {
    return job.Finish(State::kTooLarge, fmt::format("it needs {} more, and the cache has room for {}",
                                                    FormatSize(needed), FormatSize(room)));
  }
  job.next = request.scope.top.Contains(request.start) ? request.start : request.scope.top.id;
  job.entries_left = request.scope.top.end - request.scope.top.id;
  job.fill->Update([](FillProgress& progress) { progress.state = State::kRunning; });
}

void Filler::RequestStretches(Job& job) {
  const FetchOptions how{Priority::kFill, kRequestSize, job.fill->request().stale_before,
                         job.shared_from_this()};
  for (uint64_t turn = 0; turn < kEntriesPerRequestingTurn && !job.stretches.empty() && !window_->IsFull();
       ++turn) {
    auto& [object, rest] = job.stretches.front();
    const ByteRange part =
        fetcher_.Widen(*object, rest.Intersect({rest.begin, RoundUp(rest.begin + 1, kRequestSize)}));
    fetcher_.Prefetch(*object, part, how);
    rest.begin = part.end;
    if (rest.empty()) job.stretches.pop_front();
  }
}

void Filler::Request(Job& job) {
  const FillRequest& request = job.fill->request();
  const FetchOptions how{Priority::kFill, kRequestSize, request.stale_before, job.shared_from_this()};
  const EntryId begin = job.next;
  EntryId end =
      std::min(request.scope.top.end, begin + std::min(job.entries_left, kEntriesPerRequestingTurn));
  const Status status = catalog_.ForEachFile(begin, end, [&](const Entry& file, std::string_view path) {
    if (!request.scope.Covers(file) || !file.member.empty()) return true;
    const ObjectRef object = catalog_.ObjectOf(file, path);
    for (; job.next_offset < file.size; job.next_offset += kRequestSize) {
      if (window_->IsFull()) {
        end = file.id;
        return false;
      }
      fetcher_.Prefetch(object, {job.next_offset, std::min(file.size, job.next_offset + kRequestSize)}, how);
    }
    job.next_offset = 0;
    return true;
  });
  if (!status.ok()) return job.Finish(State::kFailed, status.message());
  job.entries_left -= end - begin;
  job.next = end == request.scope.top.end ? request.scope.top.id : end;
}

}  // namespace feedfs
