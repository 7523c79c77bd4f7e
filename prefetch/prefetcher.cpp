#include "prefetch/prefetcher.h"

namespace feedfs {

Prefetcher::Prefetcher(const Catalog& catalog, Fetcher& fetcher, ClusterNode node)
    : node_(node),
      predicts_(!fetcher.config().offline && catalog.root().end <= UINT32_MAX),
      fills_(!fetcher.config().offline),
      served_(catalog),
      read_ahead_(catalog, fetcher),
      staleness_(fetcher, catalog.root().size),
      filler_(catalog, fetcher),
      auto_filler_(catalog, fetcher, filler_),
      pinner_(catalog, fetcher, filler_),
      predictor_(catalog, fetcher, served_, read_ahead_, auto_filler_, staleness_),
      lookaheads_(fetcher, predictor_, filler_, served_, auto_filler_) {}

void Prefetcher::Stop() {
  predictor_.Stop();
  pinner_.Stop();
  filler_.Stop();
}

void Prefetcher::OnOpen(const Entry& file, int32_t thread) {
  if (!sees_opens_) sees_opens_ = true;
  if (predicts_ && !read_ahead_.IsHinted(file.id))
    predictor_.Observe({ReadEvent::Kind::kOpen, thread, FilePart::Of(file.id, {}), Clock::now()});
}

ReadAhead::Advice Prefetcher::OnRead(const Entry& file, ByteRange range, int32_t thread) {
  const TimePoint now = Clock::now();
  ReadAhead::Advice advice = read_ahead_.OnRead(file, range, now);
  staleness_.OnRead(range.size());
  if (!advice.columns.tail.empty()) staleness_.OnRead(0);  // The Fetcher counts that as a read too.
  // One node of several reads only a share of a folder, so it fills that only if a job's order is not found.
  if (fills_ && (!read_ahead_.IsHinted(file.id) || read_ahead_.TreeFits()))
    auto_filler_.OnRead(file, advice.stream,
                        !node_.is_one_of_several() || !predicts_ || predictor_.has_lost_job(), now);
  served_.Add(file.id);
  if (predicts_) Observe(file, range, advice, thread, now);
  return advice;
}

void Prefetcher::Observe(const Entry& file, ByteRange range, const ReadAhead::Advice& advice, int32_t thread,
                         TimePoint now) {
  using Kind = ReadEvent::Kind;
  const FilePart part = FilePart::Of(file.id, range);
  if (read_ahead_.IsHinted(file.id)) return predictor_.Observe({Kind::kRange, thread, part, now});
  if (!sees_opens_ && (range.begin == 0 || (range.end == file.size && ParquetFiles::IsParquet(file))))
    predictor_.Observe({Kind::kRead, thread, FilePart::Of(file.id, {}), now});
  if (file.size > kSmallFile && !advice.stream.is_streaming && !read_ahead_.TreeFits())
    predictor_.Observe({advice.stream.wanders ? Kind::kRange : Kind::kPeek, thread, part, now});
}

void Prefetcher::OnWaited(EntryId file, int32_t thread, Duration waited) {
  if (predicts_)
    predictor_.NoteWait({ReadEvent::Kind::kWaited, thread, FilePart::Of(file, {}), Clock::now(), waited});
}

void Prefetcher::Announce(uint64_t token, std::vector<FilePart> parts) {
  if (predicts_) predictor_.Announce(token, std::move(parts), std::nullopt);
}

std::shared_ptr<Fill> Prefetcher::Warm(const Entry& entry) {
  // Nodes that warm together begin far apart, and then find the rest in their shared cache.
  const EntryId start = entry.id + (entry.end - entry.id) * node_.index / node_.count;
  std::shared_ptr<Fill> fill = filler_.Add({.scope = {entry},
                                            .start = start,
                                            .displace_before = WallNow(),
                                            .explicit_request = true,
                                            .spread = true});
  auto_filler_.NoteExplicit(fill);
  return fill;
}

}  // namespace feedfs
