#include "prefetch/order/worker_cursor.h"

#include <algorithm>
#include <cmath>

namespace feedfs {
namespace {

constexpr size_t kLongestTrail = 4096;
constexpr size_t kLongestSkip = 32;
constexpr uint64_t kHitsPerSkip = 4;
constexpr double kRoundTrips = 4;
constexpr Duration kRest = 4ms;
constexpr double kBatchesQueued = 2;
constexpr double kShortestWindow = 16;
constexpr double kLongestCursorWindow = 2048;
constexpr double kMostWidening = 8;
constexpr uint64_t kWindowForNextEpoch = 64;

}  // namespace

std::optional<WorkerCursor> WorkerCursor::Recognise(const Order::Ptr& order,
                                                    std::span<const FileNumber> files, TimePoint now) {
  std::vector<uint32_t> places;
  for (size_t i = files.size(); i-- > 0;) {
    const std::optional<uint32_t> place = order->PlaceOf(files[i]);
    if (!place || (!places.empty() && *place >= places.back())) break;
    places.push_back(*place);
  }
  std::ranges::reverse(places);
  const std::optional<StrideFit> fit = FitStrideToEnd(places);
  if (!fit) return std::nullopt;
  WorkerCursor cursor(order, fit->stride, fit->stride.After(fit->turn), now);
  cursor.trail_.assign(places.end() - static_cast<ptrdiff_t>(fit->places), places.end());
  // Chance does not put this many in a shuffle's order.
  cursor.hits_ = order->shuffle() && fit->places >= 2 * kPlacesForStride ? 4 * fit->places : fit->places;
  return cursor;
}

WorkerCursor WorkerCursor::InNextEpoch(Order::Ptr order, TimePoint now) const {
  Stride stride = stride_;
  stride.first %= stride.run == 0 ? stride.step : stride.period;
  WorkerCursor next(std::move(order), stride, 0, now);
  next.sidecars = sidecars;
  next.earlier_hits_ = hits_;
  next.log_pause_ = log_pause_;
  next.mean_pause_ = mean_pause_;
  next.widening_ = widening_;
  return next;
}

bool WorkerCursor::Take(FileNumber file, Duration pause, TimePoint now) {
  if (ended() || (*order_)[stride_.At(turn_)] != file) return false;
  // Logarithms, so that the rest between batches does not hide the speed within one.
  log_pause_ += (std::log(std::clamp(Seconds(pause), 1e-5, 1.0)) - log_pause_) / 16;
  mean_pause_ += (std::clamp(Seconds(pause), 1e-5, 0.1) - mean_pause_) / 128;
  MovePast(turn_, now);
  return true;
}

bool WorkerCursor::Realign(FileNumber file, TimePoint now) {
  const std::optional<uint32_t> place = order_->PlaceOf(file);
  if (!place) return false;
  if (!trail_.empty() && *place > trail_.back()) {
    trail_.push_back(*place);
    const std::optional<StrideFit> fit = FitStride(trail_);
    trail_.pop_back();
    if (fit) {
      stride_ = fit->stride;
      hits_since_realign_ = 0;
      MovePast(fit->turn, now);
      FetchAnew();
      return true;
    }
  }
  // A dataset may keep some samples in memory, and so skip their files. Each skipped file was downloaded in
  // vain, so skips are followed only after several correct predictions for each.
  uint64_t turn = turn_;
  size_t skipped = 0;
  for (; skipped < kLongestSkip && stride_.At(turn) < *place; ++skipped) turn = stride_.After(turn);
  if (stride_.At(turn) != *place || hits_ < kHitsPerSkip * skipped) return false;
  hits_ -= kHitsPerSkip * skipped;
  trail_.clear();
  MovePast(turn, now);
  return true;
}

void WorkerCursor::MovePast(uint64_t turn, TimePoint now) {
  if (trail_.size() == kLongestTrail) trail_.clear();
  trail_.push_back(stride_.At(turn));
  turn_ = stride_.After(turn);
  hits_ += 1 + std::exchange(earlier_hits_, 0);
  ++hits_since_realign_;
  last_used_ = latest_fetched_at_ = now;
  for (; !fetched_.empty() && fetched_.front().turn < turn_; fetched_.pop_front()) {
    fetched_bytes_ -= fetched_.front().bytes;
    latest_fetched_at_ = fetched_.front().time;
  }
  fetch_turn_ = std::max(fetch_turn_, turn_);
}

void WorkerCursor::FetchAnew() {
  fetched_.clear();
  fetched_bytes_ = 0;
  fetch_turn_ = turn_;
}

void WorkerCursor::NoteWait(TimePoint now) {
  widening_ = std::min(kMostWidening, widening_ * 1.03);
  if (now - std::exchange(latest_fetched_at_, now) > kFetchedLongAgo) FetchAnew();
}

// A sampler with repeats stops when it has given as many samples as there are files.
uint64_t WorkerCursor::EndOfEpoch() const { return order_->size() / stride_.repeats; }

void WorkerCursor::Extend(Duration latency, uint64_t most_bytes, TimePoint now, const FetchSample& fetch) {
  const double horizon = kRoundTrips * Seconds(latency);
  double files = horizon / std::exp(log_pause_);
  // A worker runs at its fastest only until its queue is full.
  if (stride_.run > 0)
    files = std::min(files, horizon / mean_pause_ + kBatchesQueued * static_cast<double>(stride_.run));
  const double needed = widening_ * std::max(kShortestWindow, files);
  const uint64_t earned = awaits_reader() ? std::min(kWindowForNextEpoch, earlier_hits_ / 4) : hits_;
  const uint64_t window = std::min(
      earned,
      static_cast<uint64_t>(std::min(needed + std::min(needed, static_cast<double>(hits_since_realign_) / 4),
                                     kLongestCursorWindow)));
  const bool ample = static_cast<double>(fetched_.size()) >= needed && 2 * fetched_.size() >= window;
  if (ample && now - last_used_ < kRest) return;
  const uint64_t end = trail_.empty() || trail_.back() <= EndOfEpoch() ? EndOfEpoch() : order_->size();
  for (; fetched_.size() < window && fetched_bytes_ < most_bytes && stride_.At(fetch_turn_) < end;
       fetch_turn_ = stride_.After(fetch_turn_)) {
    fetched_.push_back(
        {fetch_turn_, fetch({{(*order_)[stride_.At(fetch_turn_)]}, most_bytes - fetched_bytes_}), now});
    fetched_bytes_ += fetched_.back().bytes;
  }
}

}  // namespace feedfs
