#include "prefetch/fill/filler.h"

#include "base/mutex.h"
#include "base/thread.h"
#include "prefetch/fill/key_ranges.h"
#include "prefetch/fill/nearby_ranges.h"

namespace feedfs {
namespace {

using State = FillProgress::State;

constexpr uint64_t kRequestSize = 4 * kMiB;
constexpr uint64_t kMaxFailuresInARow = 1000;
constexpr uint64_t kEntriesPerMeasuringTurn = 4096;
constexpr uint64_t kEntriesPerRequestingTurn = 64;
// Long enough to outlast a model's compilation; short enough to bound what a wrong guess downloads.
constexpr Duration kPauseAfter = 2min;
// For the next list of an order that comes in pieces.
constexpr Duration kWaitForList = 500ms;
constexpr Duration kPollInterval = 250ms;

}  // namespace

// What all fills together have handed to the Fetcher that is not yet on disk.
struct Filler::Backlog {
  const Fetcher& fetcher;

  Mutex mutex;  // Also guards every Task's count of failures.
  Condition changed;
  std::atomic<uint64_t> chunks = 0;
  std::atomic<uint64_t> bytes = 0;
  std::vector<std::shared_ptr<Task>> arrivals GUARDED_BY(mutex);
  bool woken GUARDED_BY(mutex) = false;
  bool stopping GUARDED_BY(mutex) = false;

  // It is several times what can be in flight, because chunks stay in it while they wait for the disk.
  bool HasMoreThan(uint64_t quarters) const {
    const uint64_t most_chunks = std::min(6 * fetcher.config().max_requests, 2048 + 3 * fetcher.window());
    return 4 * chunks >= quarters * most_chunks || 4 * bytes >= quarters * (fetcher.config().memory / 4 * 3);
  }
  bool IsFull() const { return HasMoreThan(4); }
  void Wake() REQUIRES(mutex) {
    if (!std::exchange(woken, true)) changed.notify_one();
  }
};

class Filler::Task : public PrefetchObserver, public std::enable_shared_from_this<Task> {
 public:
  Task(const FillRequest& request, std::shared_ptr<Backlog> backlog, const Fetcher& fetcher,
       std::string remedy_if_stale)
      : fill(std::make_shared<Fill>(request)),
        next(request.scope.top.id),
        backlog_(std::move(backlog)),
        fetcher_(fetcher),
        remedy_if_stale_(std::move(remedy_if_stale)) {}

  void OnStarted(uint64_t bytes) override {
    ++unsettled_;
    ++backlog_->chunks;
    backlog_->bytes += bytes;
  }

  void OnSettled(uint64_t bytes, const Status& status) override {
    fill->Update([&](FillProgress& progress) {
      if (status.ok()) progress.cached_bytes = std::min(progress.bytes, progress.cached_bytes + bytes);
      if (!status.ok() && progress.problem.empty())
        progress.problem = status.message() + (status.code() == Code::kStale ? remedy_if_stale_ : "");
    });
    const Lock lock(backlog_->mutex);
    // One object that has changed or is archived is no reason to give up on the others. A full cache, an
    // outage or a long run of refusals is.
    failures_in_a_row_ = status.ok() ? 0 : failures_in_a_row_ + 1;
    if (status.transient() || status.code() == Code::kNoSpace || failures_in_a_row_ > kMaxFailuresInARow)
      fill->Cancel();
    --backlog_->chunks;
    backlog_->bytes -= bytes;
    if (--unsettled_ == 0 || !backlog_->HasMoreThan(3)) backlog_->Wake();
  }

  bool HasUnsettled() const { return unsettled_ > 0; }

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
  EntryId next;                 // To measure.
  std::deque<KeyRange> ranges;  // To request, in turns.
  uint64_t missing_files = 0;
  NearbyRanges members;                                                          // While measuring.
  std::deque<std::pair<std::shared_ptr<const ObjectRef>, ByteRange>> stretches;  // Of archives, to request.

 private:
  const std::shared_ptr<Backlog> backlog_;
  const Fetcher& fetcher_;
  const std::string remedy_if_stale_;
  std::atomic<uint64_t> unsettled_ = 0;
  uint64_t failures_in_a_row_ = 0;
};

Filler::Filler(const Catalog& catalog, Fetcher& fetcher)
    : catalog_(catalog), fetcher_(fetcher), backlog_(new Backlog{fetcher}) {}

void Filler::Stop() {
  Lock lock(backlog_->mutex);
  backlog_->stopping = true;
  backlog_->Wake();
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

std::shared_ptr<Fill> Filler::Add(const FillRequest& request) {
  const auto task = std::make_shared<Task>(request, backlog_, fetcher_, catalog_.RemedyIfStale());
  const Lock lock(backlog_->mutex);
  std::string problem = backlog_->stopping ? Stopping().message() : "";
  try {
    if (problem.empty() && !thread_.joinable()) thread_ = StartThread("feedfs-fill", [this] { Run(); });
  } catch (const std::system_error& error) {
    problem = error.what();
  }
  if (!problem.empty()) {
    task->Finish(State::kFailed, problem);
  } else {
    backlog_->arrivals.push_back(task);
    backlog_->Wake();
  }
  return task->fill;
}

void Filler::Run() {
  bool busy = false;
  while (true) {
    Lock lock(backlog_->mutex);
    const auto woken = [&]() REQUIRES(backlog_->mutex) { return backlog_->woken; };
    if (tasks_.empty() && lists_.empty()) backlog_->changed.wait(lock, woken);
    if (!busy) backlog_->changed.wait_for(lock, kPollInterval, woken);
    backlog_->woken = false;
    for (std::shared_ptr<Task>& task : std::exchange(backlog_->arrivals, {}))
      (task->fill->request().files.empty() ? tasks_ : lists_).push_back(std::move(task));
    if (backlog_->stopping) break;
    lock.unlock();

    busy = StepLists();
    for (const std::shared_ptr<Task>& task : tasks_) busy = TryStep(*task) || busy;
    tasks_.remove_if([](const auto& task) { return task->fill->progress().finished(); });
    if (!tasks_.empty())
      tasks_.splice(tasks_.end(), tasks_, tasks_.begin());  // Another gets the backlog first.
  }
  tasks_.splice(tasks_.end(), lists_);
  for (const std::shared_ptr<Task>& task : std::exchange(tasks_, {}))
    task->Finish(State::kFailed, Stopping().message());
}

// Returns whether they could do more at once.
bool Filler::StepLists() {
  bool busy = false;
  for (const std::shared_ptr<Task>& task : lists_) {
    busy = TryStep(*task) || busy;
    if (task->stretches.empty() || task->fill->state() != State::kRunning) continue;
    auto_fills_wait_until_ = Clock::now() + kWaitForList;
    break;
  }
  lists_.remove_if([](const auto& task) { return task->fill->progress().finished(); });
  return busy;
}

bool Filler::TryStep(Task& task) {
  try {
    return Step(task);
  } catch (const std::exception& error) {
    task.Finish(State::kFailed, error.what());  // Reads do not depend on a fill.
    return false;
  }
}

// Returns whether the task could do more at once.
bool Filler::Step(Task& task) {
  Fill& fill = *task.fill;
  if (fill.cancelled()) {
    task.Finish(State::kFailed, "it was cancelled");
    return false;
  }
  if (fill.state() == State::kMeasuring) {
    fill.request().files.empty() ? Measure(task) : ListStretches(task);
    return true;
  }
  if (task.ranges.empty() && task.stretches.empty()) {
    if (!task.HasUnsettled()) task.Finish(State::kDone, "");
    return false;
  }
  const bool pause = !fill.request().explicit_request && Clock::now() - fill.last_read() > kPauseAfter;
  fill.Update([&](FillProgress& progress) { progress.state = pause ? State::kPaused : State::kRunning; });
  const bool is_automatic = !fill.request().explicit_request && fill.request().files.empty();
  if (pause || backlog_->IsFull() || (is_automatic && Clock::now() < auto_fills_wait_until_)) return false;
  task.stretches.empty() ? Request(task) : RequestStretches(task);
  return true;
}

void Filler::Measure(Task& task) {
  const Scope& scope = task.fill->request().scope;
  // The catalog has a folder's totals, so a hopeless one need not be gone through.
  if (const uint64_t capacity = fetcher_.cache().Usage().capacity, size = catalog_.CachedSize(scope.top);
      !scope.shallow && size > capacity) {
    task.fill->Update([&](FillProgress& progress) { progress.bytes = size; });
    return task.Finish(State::kTooLarge, fmt::format("its {} do not fit a cache of {}", FormatSize(size),
                                                     FormatSize(capacity)));
  }
  FillProgress found;
  const auto count_missing = [&](const ObjectRef& object, ByteRange range) {
    const uint64_t missing = fetcher_.MissingBytes(object, range, Fetcher::Use::kInUse);
    found.bytes += range.size();
    found.cached_bytes += range.size() - missing;
    task.missing_files += missing > 0 ? 1 : 0;
    return missing;
  };
  const EntryId end = std::min(scope.top.end, task.next + kEntriesPerMeasuringTurn);
  const Status status = catalog_.ForEachFile(task.next, end, [&](const Entry& file, std::string_view path) {
    if (!scope.Covers(file)) return true;
    ++found.files;
    if (file.is_inline) return true;
    const Location at = catalog_.Locate(file, path);
    if (file.member.empty()) {
      count_missing(at.object, at.Holding());
    } else {
      task.members.Add(at.object, at.object.Widen(file.size > 0 ? at.Holding() : ByteRange()));
    }
    return true;
  });
  if (!status.ok()) return task.Finish(State::kFailed, status.message());
  for (const auto& [object, ranges] :
       end == scope.top.end ? task.members.Take() : std::vector<NearbyRanges::InObject>()) {
    const auto shared = std::make_shared<const ObjectRef>(object);
    for (const ByteRange range : ranges) {
      if (count_missing(object, range) > 0) task.stretches.emplace_back(shared, range);
    }
  }
  task.fill->Update([&](FillProgress& progress) {
    progress.files += found.files;
    progress.bytes += found.bytes;
    progress.cached_bytes += found.cached_bytes;
  });
  task.next = end;
  if (end == scope.top.end) CheckFit(task);
}

void Filler::ListStretches(Task& task) {
  for (const FileNumber number : task.fill->request().files) {
    const Result<Entry> file = catalog_.Get(number);
    const Result<Location> at = file.ok() ? catalog_.Locate(*file) : file.status();
    if (!at.ok()) return task.Finish(State::kFailed, at.status().message());
    if (file->size > 0 && !file->is_inline)
      task.stretches.emplace_back(std::make_shared<const ObjectRef>(at->object), at->Holding());
  }
  task.fill->Update([](FillProgress& progress) { progress.state = State::kRunning; });
}

void Filler::CheckFit(Task& task) {
  const FillRequest& request = task.fill->request();
  const FillProgress own = task.fill->progress();
  const uint64_t missing = own.bytes - own.cached_bytes;
  if (missing == 0) return task.Finish(State::kDone, "");
  if (fetcher_.config().offline)
    return task.Finish(State::kFailed, FormatSize(missing) + " are not cached, and the mount is --offline");
  uint64_t room = fetcher_.cache().Room(request.displace_before);
  for (const std::shared_ptr<Task>& other : tasks_) {
    const FillProgress theirs = other->fill->progress();
    const Scope& scope = other->fill->request().scope;
    if (theirs.state == State::kRunning && !scope.Covers(request.scope) && !request.scope.Covers(scope))
      room = Excess(room, theirs.bytes - theirs.cached_bytes);
  }
  if (const uint64_t needed = CacheFootprint(missing, task.missing_files); needed > room) {
    return task.Finish(State::kTooLarge, fmt::format("it needs {} more, and the cache has room for {}",
                                                     FormatSize(needed), FormatSize(room)));
  }
  task.ranges = RangesOf(request);
  task.fill->Update([](FillProgress& progress) { progress.state = State::kRunning; });
}

void Filler::RequestStretches(Task& task) {
  const FetchOptions how{Priority::kFill, kRequestSize, task.fill->request().displace_before,
                         task.shared_from_this()};
  Fetcher::Batch batch(fetcher_);
  for (uint64_t turn = 0; turn < kEntriesPerRequestingTurn && !task.stretches.empty() && !backlog_->IsFull();
       ++turn) {
    auto& [object, rest] = task.stretches.front();
    const ByteRange part = object->Widen(rest.Intersect({rest.begin, RoundUp(rest.begin + 1, kRequestSize)}));
    batch.Add(*object, part, how);
    rest.begin = part.end;
    if (rest.empty()) task.stretches.pop_front();
  }
}

void Filler::Request(Task& task) {
  const FillRequest& request = task.fill->request();
  const FetchOptions how{Priority::kFill, kRequestSize, request.displace_before, task.shared_from_this()};
  KeyRange range = task.ranges.front();
  task.ranges.pop_front();
  EntryId end = std::min(range.end, range.next + std::min(range.left, kEntriesPerRequestingTurn));
  Fetcher::Batch batch(fetcher_);
  const Status status = catalog_.ForEachFile(range.next, end, [&](const Entry& file, std::string_view path) {
    if (!request.scope.Covers(file) || !file.member.empty() || file.is_inline) return true;
    const ObjectRef object = catalog_.ObjectOf(file, path);
    for (; range.next_offset < file.size; range.next_offset += kRequestSize) {
      if (backlog_->IsFull()) {
        end = file.id;
        return false;
      }
      batch.Add(object, {range.next_offset, std::min(file.size, range.next_offset + kRequestSize)}, how);
    }
    range.next_offset = 0;
    return true;
  });
  if (!status.ok()) return task.Finish(State::kFailed, status.message());
  range.left -= end - range.next;
  range.next = end == range.end ? range.begin : end;
  if (range.left > 0) task.ranges.push_back(range);
}

}  // namespace feedfs
