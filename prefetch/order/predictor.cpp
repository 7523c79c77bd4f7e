#include "prefetch/order/predictor.h"

#include <algorithm>

#include "prefetch/fill/epoch_detector.h"
#include "prefetch/readahead/large_files.h"

namespace feedfs {
namespace {

using namespace std::chrono_literals;
using JobState = JobReport::State;

constexpr size_t kMostThreads = 4096;
constexpr size_t kFilesForPool = 64;
constexpr size_t kMostJobsReported = 32;
constexpr Duration kForgetAfter = 1h;
// A seed is searched for only for a job that has waited this lately.
constexpr Duration kStillWaiting = 3s;
constexpr Duration kLongestRest = 15s;
// Most fills are done sooner than a search would be.
constexpr Duration kFillsHeadStart = 5s;
// Many times what a likely seed takes to find, even beside busy cores.
constexpr Duration kLostAfter = 10s;
constexpr size_t kMispredictionsWhenLost = 256;
constexpr Duration kRestWhenIdle = 20ms;
constexpr Duration kBetweenEpochs = 1s;
constexpr Duration kLookaheadRests = 10s;

double WeightOfLatest(const JobReport& report) {
  return 1 / static_cast<double>(std::clamp<uint64_t>(report.files, 1, 128));
}

}  // namespace

Predictor::Thread& Predictor::ThreadOf(int32_t id) {
  if (const auto found = threads_.find(id); found != threads_.end()) return found->second;
  if (threads_.size() == kMostThreads) {
    threads_.erase(std::ranges::min_element(
        threads_, {}, [](const auto& item) { return item.second.reader.last_active(); }));
  }
  const int64_t process = host_.JobOf(id);
  Job& job = jobs_.try_emplace(process, catalog_.root().end).first->second;
  job.report.process = process;
  return threads_.emplace(id, Thread{ThreadTrace(catalog_, job.sidecars), &job, {id}}).first->second;
}

void Predictor::Observe(const ReadEvent& event) {
  if (event.kind == ReadEvent::Kind::kWaited) {
    if (const auto found = threads_.find(event.thread); found != threads_.end())
      NoteWait(found->second, event);
  } else if (event.kind == ReadEvent::Kind::kRange) {
    NoteRange(ThreadOf(event.thread), event.part, event.time);
  } else if (event.kind != ReadEvent::Kind::kPeek) {
    sees_opens_ = event.kind == ReadEvent::Kind::kOpen;
    NoteFile(ThreadOf(event.thread), event.part.file, event.time);
  }
}

void Predictor::Count(Job& job, FileNumber file) {
  ++job.report.files;
  job.report.latest_file = file;
  job.by_region.NoteFile(file);
  job.report.recent_waits *= 1 - WeightOfLatest(job.report);
  job.report.recent_mispredictions *= 1 - WeightOfLatest(job.report);
}

void Predictor::CountMisprediction(Job& job, FileNumber file) {
  job.report.recent_mispredictions += WeightOfLatest(job.report);
  job.by_region.NoteMisprediction(file);
}

// No order is searched for among ranges, so they count only for the job's report.
void Predictor::NoteRange(Thread& thread, FilePart read, TimePoint now) {
  Job& job = *thread.job;
  job.report.last_read = now;
  const FilePart before = std::exchange(thread.latest_range, read);
  const bool runs_on = before.start() + before.pages == read.start();
  const bool foreseen = known_orders_.TakeRange(read, now, thread.match);
  if (runs_on && !foreseen) return;
  thread.reader.NoteRange(now);
  thread.was_foreseen = false;
  Count(job, read.file);
  if (!foreseen) return CountMisprediction(job, read.file);
  ++job.report.predicted;
  NoteExplained(thread);
}

void Predictor::NoteFile(Thread& thread, FileNumber file, TimePoint now) {
  ThreadTrace& reader = thread.reader;
  Job& job = *thread.job;
  if (job.in_vain && now - job.report.last_read > kBetweenEpochs) {
    job.in_vain = false;
    job.mispredictions = std::min(job.mispredictions, kFilesForPool);
    for (auto& [id, other] : threads_) {
      if (other.job == &job) other.reader.ForgetTrace();
    }
  }
  const TimePoint before_last_read = std::exchange(job.report.last_read, now);
  const bool is_new = reader.latest_file() != file;
  const std::optional<Duration> pause = reader.NoteFile(file, now);
  if (!is_new) return;
  job.sidecars = reader.rules();
  Count(job, file);
  if (!pause) {
    job.report.predicted += reader.mispredictions() == 0 ? 1 : 0;
    return known_orders_.TakeSidecar(file, now);
  }

  if (job.latest.size() == kFilesForPool) job.latest.erase(job.latest.begin());
  job.latest.push_back(file);
  const std::shared_ptr<WorkerCursor> before = thread.match.cursor.lock();
  const bool expected =
      known_orders_.Take(file, *pause, reader.mispredictions(), reader.rules(), now, thread.match);
  reader.NoteVerdict(expected, *pause, now);
  thread.was_foreseen = false;
  if (expected) {
    ++job.report.predicted;
  } else if (known_orders_.Recognise(reader.unbroken(), reader.rules(), now, thread.match) ||
             RecogniseUnorderedPool(thread, now)) {
    reader.ForgetTrace();
  } else {
    if (job.mispredictions++ == 0 || now - before_last_read > kLongestRest) job.mispredicted_since = now;
    CountMisprediction(job, file);
    for (const Entry& sidecar : reader.sidecars())
      host_.Fetch(sidecar, {FilePart::Of(sidecar.id, {}), kSmallFile});
    return;
  }
  cursors_taken_ += thread.match.cursor.lock() != before ? 1 : 0;
  NoteExplained(thread);
}

bool Predictor::RecogniseUnorderedPool(Thread& thread, TimePoint now) {
  constexpr size_t kTriedEvery = 8;
  const Job& job = *thread.job;
  const bool mispredicting =
      (job.report.files - job.report.predicted) % kTriedEvery == 0 && job.report.recent_mispredictions > 0.1;
  return mispredicting && job.latest.size() == kFilesForPool &&
         known_orders_.RecogniseUnorderedPool(job.latest, now, thread.match);
}

void Predictor::NoteExplained(Thread& thread) {
  Job& job = *thread.job;
  const std::shared_ptr<WorkerCursor> cursor = thread.match.cursor.lock();
  const std::shared_ptr<Announcement> announcement = thread.match.announcement.lock();
  job.order = cursor ? cursor->order() : announcement ? announcement->order() : nullptr;
  job.report.state = job.order ? JobState::kRecognised : JobState::kAnnounced;
  if (announcement && announcement->reports_progress()) job.lookahead = announcement;
  job.mispredictions = 0;
  job.in_vain = false;
  thread.was_foreseen = true;
}

void Predictor::NoteWait(Thread& thread, const ReadEvent& event) {
  Job& job = *thread.job;
  job.last_wait = job.report.last_read = event.time;
  job.report.waited += event.waited;
  if (!thread.reader.NoteWait(event.time)) return;
  ++job.report.waits;
  job.by_region.NoteWait(event.part.file);
  job.report.recent_waits = std::min(1.0, job.report.recent_waits + WeightOfLatest(job.report));
  if (!thread.was_foreseen) return;
  if (const std::shared_ptr<WorkerCursor> cursor = thread.match.cursor.lock()) cursor->NoteWait(event.time);
  if (const std::shared_ptr<Announcement> announcement = thread.match.announcement.lock())
    announcement->NoteWait(event.time);
}

uint64_t Predictor::FetchSample(const WindowItem& item, const SidecarRules& sidecars) {
  const Result<Entry> first = catalog_.Get(item.part.file);
  if (!first.ok()) return 0;
  uint64_t bytes = host_.Fetch(*first, item);
  if (!sidecars || item.part.is_range()) return bytes;
  for (const Entry& each : SidecarsOf(catalog_, *sidecars, *first))
    bytes += host_.Fetch(each, {FilePart::Of(each.id, {}), item.most_bytes});
  return bytes;
}

bool Predictor::Advance(TimePoint now) {
  bool searching = false;
  for (auto& [process, job] : jobs_) searching = AdvanceSearch(job, now) || searching;
  known_orders_.Extend(
      host_.Latency(), host_.Budget(), now,
      [this](const WindowItem& item, const SidecarRules& sidecars) { return FetchSample(item, sidecars); });
  if (now >= next_tidying_) ForgetIdle(now);
  return searching;
}

bool Predictor::HasLookahead(const Job& job, TimePoint now) {
  const std::shared_ptr<Announcement> reports = job.lookahead.lock();
  return reports && now - reports->last_used() < kLookaheadRests;
}

// Workers that have filled their queue rest while the model is compiled, which is the best time for a search.
bool Predictor::IsWaiting(const Job& job, TimePoint now) {
  const bool resting = job.mispredictions > PairSearch::kSecondPlace && !job.in_vain &&
                       now - job.report.last_read < kLongestRest;
  return (resting ? job.report.last_read : now) - job.last_wait <= kStillWaiting;
}

// Returns whether a step is under way.
bool Predictor::AdvanceSearch(Job& job, TimePoint now) {
  if (job.search) {
    if (job.search->running) return true;
    const OrderSearch::Outcome outcome = std::exchange(job.search->outcome, {});
    if (outcome.order) Adopt(job, outcome.order, now);
    if (outcome.idle) {
      job.next_step = now + kRestWhenIdle;
      job.in_vain = job.mispredictions > 2 * PairSearch::kSecondPlace;
      if (job.in_vain) job.next_step += kBetweenEpochs;
    }
  }
  // A pass that does not wait is worth telling from the epoch that follows it, if that is cheap.
  const bool mispredicting =
      sees_opens_ && job.mispredictions >= kFilesForPool && now - job.report.last_read < kStillWaiting;
  if ((!IsWaiting(job, now) && !mispredicting) || now < job.next_step || HasLookahead(job, now)) return false;
  Evidence evidence = GatherEvidence(job, now);
  if (evidence.workers.empty()) {
    job.next_step = now + kRestWhenIdle;
    return false;
  }
  if (!job.search) job.search = std::make_shared<Search>(indexes_, stop_, search_budget_);
  job.search->running = true;
  host_.Solve([search = job.search, evidence = std::move(evidence)] {
    try {
      search->outcome = search->order_search.Step(evidence);
    } catch (const std::exception&) {
      search->outcome = {.idle = true};
    }
    search->running = false;
  });
  return true;
}

// With no workers if it is too early.
Evidence Predictor::GatherEvidence(const Job& job, TimePoint now) const {
  std::vector<const ThreadTrace*> readers;
  TimePoint newest;
  for (const auto& [id, thread] : threads_) {
    if (thread.job != &job || thread.reader.mispredictions() == 0) continue;
    readers.push_back(&thread.reader);
    newest = std::max(newest, thread.reader.trace_began());
  }
  // Those that have not read since the newest began are an earlier epoch's.
  std::erase_if(readers, [&](const ThreadTrace* reader) { return reader->last_active() < newest; });
  if (readers.empty()) return {};
  const ThreadTrace& longest = *std::ranges::max(readers, {}, &ThreadTrace::mispredictions);
  const Result<Entry> file = catalog_.Get(longest.trace().latest.back());
  const size_t fewest =
      file.ok() && file->size > kSmallFile ? kPlacesForStride : OrderSearch::kReadsForShuffle;
  // Between them they show the folder, whose indexes can then be made while their reads come in.
  size_t mispredictions = 0;
  for (const ThreadTrace* reader : readers)
    mispredictions += std::min(reader->mispredictions(), reader->trace().files.size());
  if (mispredictions < fewest) return {};
  if (now - longest.trace_began() < kFillsHeadStart && host_.IsBeingFilled(longest.latest_file())) return {};

  Evidence evidence{.time = now,
                    .waiting = IsWaiting(job, now),
                    .sidecars = *longest.rules(),
                    .earlier = known_orders_.Shuffles(2)};
  if (job.latest.size() == kFilesForPool) evidence.latest = job.latest;
  for (const ThreadTrace* reader : readers) evidence.workers.push_back(reader->trace());
  const Trace& trace = longest.trace();
  if (job.order && !job.order->shuffle() && trace.files.back() >= job.order->scope().end &&
      trace.files.size() < kFilesForPool) {
    evidence.outrun = job.order;
  }
  return evidence;
}

void Predictor::Adopt(Job& job, const Order::Ptr& order, TimePoint now) {
  known_orders_.AddOrder(order, now);
  for (auto& [id, thread] : threads_) {
    if (thread.reader.mispredictions() == 0 || now - thread.reader.last_active() > 1min) continue;
    const bool may_be_pool =
        thread.job == &job && job.mispredictions > 0 && job.latest.size() == kFilesForPool;
    if (!known_orders_.Recognise(thread.reader.unbroken(), thread.reader.rules(), now, thread.match) &&
        !(may_be_pool && known_orders_.RecogniseUnorderedPool(job.latest, now, thread.match)))
      continue;
    thread.reader.ForgetTrace();
    ++cursors_taken_;
    NoteExplained(thread);
  }
  // It may have been found too late, or be read in no way that a cursor can follow.
  job.in_vain = job.mispredictions > 0;
  if (job.in_vain) {
    job.next_step = now + kBetweenEpochs;
  } else {
    job.search->order_search.NoteSuccess();
  }
}

void Predictor::ForgetIdle(TimePoint now) {
  next_tidying_ = now + 1s;
  known_orders_.ForgetUnused(now);
  // Jobs that read few files are many, so they go sooner.
  const auto is_idle = [&](const Job& job, TimePoint last_read) {
    return now - last_read >
           (job.report.files < EpochDetector::kFilesForEpoch ? Duration(2min) : kForgetAfter);
  };
  std::erase_if(threads_, [&](const auto& item) {
    return is_idle(*item.second.job,
                   std::min(item.second.reader.last_active(), item.second.job->report.last_read));
  });
  std::erase_if(jobs_, [&](const auto& item) { return is_idle(item.second, item.second.report.last_read); });
}

std::vector<JobReport> Predictor::Report(TimePoint now) const {
  std::vector<JobReport> reports;
  for (const auto& [process, job] : jobs_) {
    if (job.report.files < EpochDetector::kFilesForEpoch && job.report.state == JobState::kWatching) continue;
    JobReport& report = reports.emplace_back(job.report);
    for (const auto& [id, thread] : threads_) {
      report.readers +=
          thread.job == &job && job.report.last_read - thread.reader.last_active() < kStillWaiting ? 1 : 0;
    }
    report.has_lookahead = HasLookahead(job, now);
    if (job.mispredictions >= EpochDetector::kFilesForEpoch && !report.has_lookahead) {
      const bool searching = !job.in_vain && IsWaiting(job, now);
      const bool needed = job.search && report.recent_waits > 0.01;
      report.state = !needed ? JobState::kWatching : searching ? JobState::kSearching : JobState::kUnknown;
    }
    if (const WaitMap::Shares earlier = job.by_region.Total(); earlier.waits > report.recent_waits) {
      report.recent_waits = earlier.waits;
      report.recent_mispredictions = earlier.mispredictions;
      report.latest_file = earlier.example;
    }
    report.has_announcement = announced_at_ && report.last_read - *announced_at_ < kForgetAfter;
    if (report.state != JobState::kRecognised) continue;
    report.order = job.order->Describe();
    report.scope = job.order->scope().id;
  }
  std::ranges::sort(reports, std::greater(), &JobReport::last_read);
  reports.resize(std::min(reports.size(), kMostJobsReported));
  return reports;
}

bool Predictor::HasLostJob(TimePoint now) const {
  return std::ranges::any_of(jobs_, [&](const auto& item) {
    const Job& job = item.second;
    return job.mispredictions >= kMispredictionsWhenLost && now - job.mispredicted_since > kLostAfter &&
           now - job.last_wait <= kStillWaiting;
  });
}

bool Predictor::HasSearched() const {
  return std::ranges::any_of(jobs_, [](const auto& item) { return item.second.search != nullptr; });
}

std::optional<NextUses> Predictor::FindNextUses() {
  const auto is_unknown = [](const auto& item) {
    return item.second.mispredictions >= EpochDetector::kFilesForEpoch;
  };
  return std::ranges::any_of(jobs_, is_unknown) ? std::nullopt
                                                : known_orders_.FindNextUses(catalog_.root().end);
}

}  // namespace feedfs
