#include "prefetch/retention/reused_ranges.h"

namespace feedfs {
namespace {

constexpr int kReadsWhenHot = 3;
// Within so small a share of a pass, chance alone seldom brings a sample up three times.
constexpr uint64_t kWindowsPerPass = 64;
constexpr size_t kMostRanges = 1 << 16;
// Ranges stay pinned if their job is killed, so after this any other may take their place.
constexpr Duration kForsakenAfter = 30min;

}  // namespace

void ReusedRanges::NoteRead(FilePart part, TimePoint now) {
  bytes_read_ += part.range().size();
  if (bytes_read_ > catalog_.root().size / kWindowsPerPass || reads_.size() == kMostRanges) {
    earlier_reads_ = std::exchange(reads_, {});
    bytes_read_ = 0;
  }
  const auto earlier = earlier_reads_.find(part.start());
  const int reads = ++reads_[part.start()] + (earlier == earlier_reads_.end() ? 0 : earlier->second);
  if (reads >= kReadsWhenHot) Pin(part, true, now);
}

void ReusedRanges::NoteFetch(FilePart part, bool is_needed_again, TimePoint now) {
  if (is_needed_again) return Pin(part, false, now);
  const auto known = by_start_.find(part.start());
  if (known == by_start_.end() || known->second->is_hot) return;
  // This is its last use. It stays until its room is wanted, since the read is yet to come.
  known->second->last_used = now - kForsakenAfter;
  pinned_.splice(pinned_.begin(), pinned_, known->second);
}

void ReusedRanges::Pin(FilePart part, bool is_hot, TimePoint now) {
  if (const auto known = by_start_.find(part.start()); known != by_start_.end()) {
    if (known->second->part.pages >= part.pages) {
      known->second->last_used = now;
      known->second->is_hot |= is_hot;
      return pinned_.splice(pinned_.end(), pinned_, known->second);
    }
    Unpin(known->second);
  }
  if (now >= budget_expires_) {
    budget_ = fetcher_.cache().Usage().capacity / 2;
    budget_expires_ = now + 1s;
  }
  while (pinned_bytes_ + part.range().size() > budget_ || pinned_.size() == kMostRanges) {
    if (pinned_.empty() || (!is_hot && now - pinned_.front().last_used < kForsakenAfter)) return;
    Unpin(pinned_.begin());
  }
  by_start_[part.start()] = pinned_.insert(pinned_.end(), {part, is_hot, now});
  pinned_bytes_ += part.range().size();
  has_changed_ = true;
}

void ReusedRanges::Unpin(std::list<Pinned>::iterator pinned) {
  pinned_bytes_ -= pinned->part.range().size();
  by_start_.erase(pinned->part.start());
  pinned_.erase(pinned);
  has_changed_ = true;
}

bool ReusedRanges::Publish(TimePoint now) {
  if (!has_changed_ || now < not_before_) return has_changed_;
  has_changed_ = false;
  std::unordered_map<FileNumber, std::vector<ByteRange>> by_file;
  for (const Pinned& each : pinned_) by_file[each.part.file].push_back(each.part.range());
  std::vector<PinnedRanges::Part> parts;
  for (const auto& [number, ranges] : by_file) {
    const Result<Entry> file = catalog_.Get(number);
    const Result<Location> at = file.ok() ? catalog_.Locate(*file) : file.status();
    if (!at.ok() || file->is_inline) continue;
    const ObjectId object = fetcher_.Identify(at->object);
    for (const ByteRange range : ranges)
      parts.push_back({object, at->Holding(range.Intersect({0, file->size}))});
  }
  fetcher_.cache().retention().Pin(
      this, parts.empty() ? nullptr : std::make_shared<const PinnedRanges>(std::move(parts)));
  not_before_ = now + 20 * (Clock::now() - now);
  return false;
}

}  // namespace feedfs
