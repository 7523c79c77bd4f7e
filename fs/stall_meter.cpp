#include "fs/stall_meter.h"

#include <algorithm>

namespace feedfs {
namespace {

// Longer than most training steps, during which a worker with a full queue reads nothing.
constexpr Duration kStillReader = 3s;
constexpr double kBorderlineShare = 0.1;
constexpr double kHoldingUpShare = 0.4;

}  // namespace

void StallMeter::Sample(size_t waiting, TimePoint now) {
  std::erase_if(last_seen_, [&](const auto& reader) { return now - reader.second > kStillReader; });
  if (last_seen_.empty()) samples_.clear();
  samples_.push_back({now, waiting, std::max(waiting, last_seen_.size())});
  while (now - samples_.front().time > kWindow) samples_.pop_front();
}

StallReport StallMeter::Report() const {
  using Verdict = StallReport::Verdict;
  if (last_seen_.empty()) return {};
  double waiting = 0;
  double readers = 0;
  for (const Counts& sample : samples_) {
    waiting += static_cast<double>(sample.waiting);
    readers += static_cast<double>(sample.readers);
  }
  const double share = waiting / std::max(readers, 1.0);
  const Verdict verdict = share >= kHoldingUpShare    ? Verdict::kHoldingUp
                          : share >= kBorderlineShare ? Verdict::kBorderline
                                                      : Verdict::kKeepingUp;
  return {verdict, last_seen_.size(), share};
}

}  // namespace feedfs
