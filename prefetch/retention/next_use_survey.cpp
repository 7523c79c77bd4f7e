#include "prefetch/retention/next_use_survey.h"

#include <algorithm>

namespace feedfs {

void NextUseSurvey::Stop() {
  stop_ = true;
  pool_.Drain();
}

void NextUseSurvey::Advance(Predictor& predictor) {
  constexpr uint64_t kSurveysPerEpoch = 8;
  constexpr Duration kShortestRest = 100ms;
  const TimePoint began = Clock::now();
  if (running_ || stop_ || began < not_before_) return;
  not_before_ = began + kShortestRest;
  const uint64_t reads = fetcher_.reads();
  if (reads < next_at_read_ && predictor.cursors_taken() == cursors_taken_) return;
  const bool has_room = !uses_ && !fetcher_.cache().IsNearlyFull();
  not_before_ += 100 * (Clock::now() - began);
  if (has_room) return;
  cursors_taken_ = predictor.cursors_taken();
  std::optional<NextUses> uses = predictor.FindNextUses();
  const uint64_t due = uses ? std::count(uses->due.begin(), uses->due.end(), true) : 0;
  next_at_read_ = reads + due / kSurveysPerEpoch + 1;
  not_before_ = began + kShortestRest + 100 * (Clock::now() - began);
  if (due == 0 || 10 * due > 9 * catalog_.root().files) {
    if (std::exchange(uses_, nullptr)) fetcher_.cache().retention().SetUpcoming({});
    return;
  }
  uses_ = std::make_shared<const NextUses>(*std::move(uses));
  running_ = true;
  pool_.Submit([this, surveyed = uses_] {
    try {
      Survey(*surveyed);
    } catch (const std::bad_alloc&) {
      fetcher_.cache().retention().SetUpcoming({});
    }
    running_ = false;
  });
}

void NextUseSurvey::Survey(const NextUses& uses) {
  UpcomingBytes due;
  for (const Segment& segment : fetcher_.cache().Segments()) due[segment.id] = 0;
  for (EntryId id = 0; id < uses.due.size() && !stop_; ++id) {
    if (!uses.due[id]) continue;
    const Result<Entry> first = catalog_.Get(id);
    if (!first.ok()) return;
    std::vector<Entry> files = SidecarsOf(catalog_, uses.sidecars, *first);
    files.push_back(*first);
    for (const Entry& file : files) {
      const Result<Location> at = catalog_.Locate(file);
      if (!at.ok() || file.is_inline) continue;
      for (const Extent& extent : fetcher_.cache().Find(fetcher_.Identify(at->object), at->Holding())) {
        if (const auto segment = due.find(extent.segment); segment != due.end())
          segment->second += CacheFootprint(at->Holding().Intersect(extent.range).size(), 1);
      }
    }
  }
  if (!stop_) fetcher_.cache().retention().SetUpcoming(std::move(due));
}

}  // namespace feedfs
