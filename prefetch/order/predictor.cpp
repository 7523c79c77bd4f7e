#include "prefetch/order/predictor.h"

#include <algorithm>

#include "prefetch/fill/epoch_detector.h"
#include "prefetch/readahead/large_files.h"

namespace feedfs {
namespace {

using namespace std::chrono_literals;
using JobState = JobReport::State;

constexpr size_t kMostThreads = 4096;
constexpr size_t kFilesForCrowd = 64;
constexpr size_t kMostJobsReported = 32;
constexpr Duration kForgetAfter = 1h;
// A seed is searched for only for a job that has waited this lately.
constexpr Duration kStillWaiting = 3s;
constexpr Duration kLongestRest = 15s;
// Most fills are done sooner than a search would be.
constexpr Duration kFillsHeadStart = 5s;
// Many times what a likely seed takes to find, even beside busy cores.
constexpr Duration kLostAfter = 10s;
constexpr size_t kStraysWhenLost = 256;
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
  return threads_.emplace(id, Thread{Reader(catalog_, job.companions), &job, {id}}).first->second;
}

void Predictor::Observe(const ReadEvent& event) {
  if (event.kind == ReadEvent::Kind::kWaited) {
    if (const auto found = threads_.find(event.thread); found != threads_.end())
      NoteWait(found->second, event);
  } else {
    sees_opens_ = event.kind == ReadEvent::Kind::kOpen;
    NoteFile(ThreadOf(event.thread), event.file, event.time);
  }
}

void Predictor::NoteFile(Thread& thread, FileNumber file, TimePoint now) {
  Reader& reader = thread.reader;
  Job& job = *thread.job;
  if (job.in_vain && now - job.report.last_read > kBetweenEpochs) {
    job.in_vain = false;
    job.strays = std::min(job.strays, kFilesForCrowd);
    for (auto& [id, other] : threads_) {
      if (other.job == &job) other.reader.ForgetTrace();
    }
  }
  const TimePoint before_last_read = std::exchange(job.report.last_read, now);
  const bool is_new = reader.latest_file() != file;
  const std::optional<Duration> pause = reader.NoteFile(file, now);
  if (!is_new) return;
  job.companions = reader.rules();
  ++job.report.files;
  job.report.latest_file = file;
  job.by_region.NoteFile(file);
  job.report.recent_waits *= 1 - WeightOfLatest(job.report);
  job.report.recent_strays *= 1 - WeightOfLatest(job.report);
  if (!pause) {
    job.report.predicted += reader.strays() == 0 ? 1 : 0;
    return forecast_.TakeCompanion(file, now);
  }

  if (job.latest.size() == kFilesForCrowd) job.latest.erase(job.latest.begin());
  job.latest.push_back(file);
  const std::shared_ptr<Lane> before = thread.match.lane.lock();
  const bool expected = forecast_.Take(file, *pause, reader.strays(), reader.rules(), now, thread.match);
  reader.NoteVerdict(expected, *pause, now);
  if (expected) {
    ++job.report.predicted;
  } else if (forecast_.Recognise(reader.unbroken(), reader.rules(), now, thread.match) ||
             RecogniseCrowd(thread, now)) {
    reader.ForgetTrace();
  } else {
    if (job.strays++ == 0 || now - before_last_read > kLongestRest) job.astray_since = now;
    job.report.recent_strays += WeightOfLatest(job.report);
    job.by_region.NoteStray(file);
    for (const Entry& companion : reader.companions()) host_.Fetch(companion, kSmallFile);
    return;
  }
  lanes_taken_ += thread.match.lane.lock() != before ? 1 : 0;
  NoteExplained(thread);
}

bool Predictor::RecogniseCrowd(Thread& thread, TimePoint now) {
  constexpr size_t kTriedEvery = 8;
  const Job& job = *thread.job;
  const bool astray =
      (job.report.files - job.report.predicted) % kTriedEvery == 0 && job.report.recent_strays > 0.1;
  return astray && job.latest.size() == kFilesForCrowd &&
         forecast_.RecogniseCrowd(job.latest, now, thread.match);
}

void Predictor::NoteExplained(Thread& thread) {
  Job& job = *thread.job;
  const std::shared_ptr<Lane> lane = thread.match.lane.lock();
  const std::shared_ptr<Announcement> announcement = thread.match.announcement.lock();
  job.order = lane ? lane->order() : announcement ? announcement->order() : nullptr;
  job.report.state = job.order ? JobState::kRecognised : JobState::kAnnounced;
  if (announcement && announcement->reports_progress()) job.lookahead = announcement;
  job.strays = 0;
  job.in_vain = false;
}

void Predictor::NoteWait(Thread& thread, const ReadEvent& event) {
  Job& job = *thread.job;
  job.last_wait = job.report.last_read = event.time;
  job.report.waited += event.waited;
  if (!thread.reader.NoteWait(event.time)) return;
  ++job.report.waits;
  job.by_region.NoteWait(event.file);
  job.report.recent_waits = std::min(1.0, job.report.recent_waits + WeightOfLatest(job.report));
  if (thread.reader.strays() > 0) return;
  if (const std::shared_ptr<Lane> lane = thread.match.lane.lock()) lane->NoteWait(event.time);
  if (const std::shared_ptr<Announcement> announcement = thread.match.announcement.lock())
    announcement->NoteWait(event.time);
}

uint64_t Predictor::FetchSample(FileNumber file, const CompanionRules& companions, uint64_t most_bytes) {
  const Result<Entry> first = catalog_.Get(file);
  if (!first.ok()) return 0;
  std::vector<Entry> files = companions ? CompanionsOf(catalog_, *companions, *first) : std::vector<Entry>();
  files.insert(files.begin(), *first);
  uint64_t bytes = 0;
  for (const Entry& each : files) bytes += host_.Fetch(each, most_bytes);
  return bytes;
}

bool Predictor::Advance(TimePoint now) {
  bool searching = false;
  for (auto& [process, job] : jobs_) searching = AdvanceSearch(job, now) || searching;
  forecast_.Extend(host_.Latency(), memory_, now,
                   [this](FileNumber file, const CompanionRules& companions, uint64_t most_bytes) {
                     return FetchSample(file, companions, most_bytes);
                   });
  if (now >= next_tidying_) ForgetIdle(now);
  return searching;
}

bool Predictor::HasLookahead(const Job& job, TimePoint now) {
  const std::shared_ptr<Announcement> reports = job.lookahead.lock();
  return reports && now - reports->last_used() < kLookaheadRests;
}

// Workers that have filled their queue rest while the model is compiled, which is the best time for a search.
bool Predictor::IsWaiting(const Job& job, TimePoint now) {
  const bool resting =
      job.strays > PairSearch::kSecondPlace && !job.in_vain && now - job.report.last_read < kLongestRest;
  return (resting ? job.report.last_read : now) - job.last_wait <= kStillWaiting;
}

// Returns whether a step is under way.
bool Predictor::AdvanceSearch(Job& job, TimePoint now) {
  if (job.search) {
    if (job.search->running) return true;
    const Inquiry::Outcome outcome = std::exchange(job.search->outcome, {});
    if (outcome.order) Adopt(job, outcome.order, now);
    if (outcome.idle) {
      job.next_step = now + kRestWhenIdle;
      job.in_vain = job.strays > 2 * PairSearch::kSecondPlace;
      if (job.in_vain) job.next_step += kBetweenEpochs;
    }
  }
  // A pass that does not wait is worth telling from the epoch that follows it, if that is cheap.
  const bool astray =
      sees_opens_ && job.strays >= kFilesForCrowd && now - job.report.last_read < kStillWaiting;
  if ((!IsWaiting(job, now) && !astray) || now < job.next_step || HasLookahead(job, now)) return false;
  Evidence evidence = GatherEvidence(job, now);
  if (evidence.workers.empty()) {
    job.next_step = now + kRestWhenIdle;
    return false;
  }
  if (!job.search) job.search = std::make_shared<Search>(indexes_, stop_, search_budget_);
  job.search->running = true;
  host_.Solve([search = job.search, evidence = std::move(evidence)] {
    try {
      search->outcome = search->inquiry.Step(evidence);
    } catch (const std::exception&) {
      search->outcome = {.idle = true};
    }
    search->running = false;
  });
  return true;
}

// With no workers if it is too early.
Evidence Predictor::GatherEvidence(const Job& job, TimePoint now) const {
  std::vector<const Reader*> readers;
  TimePoint newest;
  for (const auto& [id, thread] : threads_) {
    if (thread.job != &job || thread.reader.strays() == 0) continue;
    readers.push_back(&thread.reader);
    newest = std::max(newest, thread.reader.trace_began());
  }
  // Those that have not read since the newest began are an earlier epoch's.
  std::erase_if(readers, [&](const Reader* reader) { return reader->last_active() < newest; });
  if (readers.empty()) return {};
  const Reader& longest = *std::ranges::max(readers, {}, &Reader::strays);
  const Result<Entry> file = catalog_.Get(longest.trace().latest.back());
  const size_t fewest = file.ok() && file->size > kSmallFile ? kPlacesForStride : Inquiry::kReadsForShuffle;
  // Between them they show the folder, whose indexes can then be made while their reads come in.
  size_t strays = 0;
  for (const Reader* reader : readers) strays += std::min(reader->strays(), reader->trace().files.size());
  if (strays < fewest) return {};
  if (now - longest.trace_began() < kFillsHeadStart && host_.IsBeingFilled(longest.latest_file())) return {};

  Evidence evidence{.time = now,
                    .waiting = IsWaiting(job, now),
                    .companions = *longest.rules(),
                    .earlier = forecast_.Shuffles(2)};
  if (job.latest.size() == kFilesForCrowd) evidence.latest = job.latest;
  for (const Reader* reader : readers) evidence.workers.push_back(reader->trace());
  const Trace& trace = longest.trace();
  if (job.order && !job.order->shuffle() && trace.files.back() >= job.order->scope().end &&
      trace.files.size() < kFilesForCrowd) {
    evidence.outrun = job.order;
  }
  return evidence;
}

void Predictor::Adopt(Job& job, const Order::Ptr& order, TimePoint now) {
  forecast_.AddOrder(order, now);
  for (auto& [id, thread] : threads_) {
    if (thread.reader.strays() == 0 || now - thread.reader.last_active() > 1min) continue;
    const bool may_be_crowd = thread.job == &job && job.strays > 0 && job.latest.size() == kFilesForCrowd;
    if (!forecast_.Recognise(thread.reader.unbroken(), thread.reader.rules(), now, thread.match) &&
        !(may_be_crowd && forecast_.RecogniseCrowd(job.latest, now, thread.match)))
      continue;
    thread.reader.ForgetTrace();
    ++lanes_taken_;
    NoteExplained(thread);
  }
  // It may have been found too late, or be read in no way that a lane can follow.
  job.in_vain = job.strays > 0;
  job.in_vain ? void(job.next_step = now + kBetweenEpochs) : job.search->inquiry.NoteSuccess();
}

void Predictor::ForgetIdle(TimePoint now) {
  next_tidying_ = now + 1s;
  forecast_.ForgetUnused(now);
  // Commands come and go by the thousand.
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
    if (job.strays >= EpochDetector::kFilesForEpoch && !report.has_lookahead) {
      const bool searching = !job.in_vain && IsWaiting(job, now);
      const bool needed = job.search && report.recent_waits > 0.01;
      report.state = !needed ? JobState::kWatching : searching ? JobState::kSearching : JobState::kUnknown;
    }
    if (const WaitMap::Shares earlier = job.by_region.Total(); earlier.waits > report.recent_waits) {
      report.recent_waits = earlier.waits;
      report.recent_strays = earlier.strays;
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
    return job.strays >= kStraysWhenLost && now - job.astray_since > kLostAfter &&
           now - job.last_wait <= kStillWaiting;
  });
}

bool Predictor::HasSearched() const {
  return std::ranges::any_of(jobs_, [](const auto& item) { return item.second.search != nullptr; });
}

std::optional<NextUses> Predictor::FindNextUses() {
  const auto is_unknown = [](const auto& item) {
    return item.second.strays >= EpochDetector::kFilesForEpoch;
  };
  return std::ranges::any_of(jobs_, is_unknown) ? std::nullopt : forecast_.FindNextUses(catalog_.root().end);
}

}  // namespace feedfs
