#include "prefetch/hints/lookaheads.h"

#include <algorithm>

#include "prefetch/readahead/large_files.h"

namespace feedfs {
namespace {

constexpr size_t kMostCopies = 256;
constexpr size_t kMostSummaries = 32;
constexpr size_t kMostFilesAhead = 1 << 22;
constexpr size_t kFilesAwaitingFill = 4096;
constexpr Duration kIdleAfter = 10s;
// A copy ends itself when its loader has rested for ten minutes.
constexpr Duration kCopyOutlivesSilence = 15min;
constexpr Duration kSummaryOutlivesSilence = 24h;

template <typename Map>
void ForgetSilent(Map& map, size_t most, TimePoint before) {
  std::erase_if(map, [&](const auto& item) { return item.second.last_heard < before; });
  if (map.size() > most)
    map.erase(std::ranges::min_element(map, {}, [](const auto& item) { return item.second.last_heard; }));
}

}  // namespace

LookaheadReply Lookaheads::Take(uint64_t token, const LookaheadReport& report, std::span<const Entry> files,
                                std::span<const FilePart> parts) {
  const Lock lock(mutex_);
  const TimePoint now = Clock::now();
  ForgetSilent(summaries_, kMostSummaries, now - kSummaryOutlivesSilence);
  LookaheadSummary& summary = summaries_[report.process];
  summary.process = report.process;
  summary.last_heard = now;
  summary.state =
      report.problem.empty() ? LookaheadSummary::State::kRunning : LookaheadSummary::State::kEnded;
  if (!report.problem.empty()) {
    summary.problem = report.problem;
    return {};
  }

  if (!copies_.contains(token)) ForgetSilent(copies_, kMostCopies, now - kCopyOutlivesSilence);
  Copy& copy = copies_[token];
  copy.last_heard = now;
  if (copy.parts.size() > 2 * kMostFilesAhead) files = {};
  std::vector<FilePart> wanted;
  std::vector<Entry> whole;
  for (size_t i = 0; i < files.size(); ++i) {
    if (!parts[i].is_range()) whole.push_back(files[i]);
    if (files[i].size == 0) continue;
    wanted.push_back(parts[i]);
    ++(parts[i].is_range() ? summary.ranges : summary.files);
  }
  copy.parts.insert(copy.parts.end(), wanted.begin(), wanted.end());
  copy.progress.reported += wanted.size();
  // Ranges are fetched only as they come due, so the copy must not run further ahead for a fill.
  copy.has_ranges |= whole.size() < files.size();
  if (!wanted.empty())
    copy.batches.push_back({std::min(copy.next_batch, report.batch), report.batch, copy.progress.reported});
  copy.next_batch = std::max(copy.next_batch, report.batch + 1);
  const uint64_t unread = copy.unread;
  Advance(copy, report);
  summary.unread += copy.unread - unread;
  predictor_.Announce(token, std::move(wanted), copy.progress);
  return {copy.unread, fetcher_.waits(), fetcher_.latency(), FillAhead(copy, whole),
          fetcher_.stats().downloads.requests};
}

void Lookaheads::Advance(Copy& copy, const LookaheadReport& report) const {
  for (; !copy.batches.empty() && copy.batches.front().last < report.done; copy.batches.pop_front()) {
    for (; copy.progress.done < copy.batches.front().end; ++copy.progress.done, copy.parts.pop_front())
      copy.unread += served_.Contains(copy.parts.front().file) ? 0 : 1;
  }
  for (auto batch = copy.batches.begin(); batch != copy.batches.end() && batch->first < report.due; ++batch)
    copy.progress.due = batch->end;
}

LookaheadReply::Filling Lookaheads::FillAhead(Copy& copy, std::span<const Entry> files) {
  using Filling = LookaheadReply::Filling;
  for (; !copy.fills.empty() && copy.fills.front()->progress().finished(); copy.fills.pop_front())
    copy.fill_failed |= copy.fills.front()->cancelled();
  for (const std::shared_ptr<Fill>& fill : copy.fills) fill->NoteRead(copy.last_heard);
  // Only small plain files: members are cheaper in merged ranges, and a large file may be read in part.
  FillRequest request;
  for (const Entry& file : files) {
    if (file.member.empty() && file.size <= kSmallFile)
      request.files.push_back(static_cast<FileNumber>(file.id));
  }
  if (!files.empty()) copy.fits = !request.files.empty() && auto_filler_.IsWorthFilling(files.back());
  if (!copy.fits || copy.fill_failed) return Filling::kNo;
  if (!request.files.empty()) copy.fills.push_back(filler_.Add(request));
  size_t awaiting = 0;
  for (const std::shared_ptr<Fill>& fill : copy.fills) awaiting += fill->request().files.size();
  return awaiting < kFilesAwaitingFill && !copy.has_ranges && copy.parts.size() < kMostFilesAhead
             ? Filling::kWantsMore
             : Filling::kBusy;
}

std::vector<LookaheadSummary> Lookaheads::Summaries() const {
  const Lock lock(mutex_);
  std::vector<LookaheadSummary> summaries;
  for (auto [process, summary] : summaries_) {
    if (summary.state == LookaheadSummary::State::kRunning && Clock::now() - summary.last_heard > kIdleAfter)
      summary.state = LookaheadSummary::State::kIdle;
    summaries.push_back(std::move(summary));
  }
  std::ranges::sort(summaries, std::greater(), &LookaheadSummary::last_heard);
  return summaries;
}

}  // namespace feedfs
