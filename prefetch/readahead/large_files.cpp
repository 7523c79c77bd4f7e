#include "prefetch/readahead/large_files.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/path.h"
#include "prefetch/order/sidecars.h"

namespace feedfs {
namespace {

constexpr uint64_t kWidestSlack = 4 * kMiB;
constexpr uint64_t kUsualGap = 512 * kKiB;
constexpr uint64_t kShortestStream = 384 * kKiB;
constexpr uint64_t kShortestAmongJumps = kMiB;
constexpr int kMostHeadStarts = 16;
constexpr uint64_t kLongestHeadStart = 32 * kMiB;
constexpr uint64_t kWindowPerByteRead = 4;
constexpr uint64_t kRequestsPerWindow = 48;
constexpr uint64_t kSmallestRequest = 512 * kKiB;
constexpr uint64_t kLargestRequest = 8 * kMiB;
constexpr uint64_t kUsedFrom = kMiB;
constexpr size_t kMaxStreamsPerFile = 64;
constexpr int kJumpsToLookUp = 3;  // A container's head, its index, and one thing in it.
constexpr int kJumpsToScatter = 32;
constexpr uint64_t kMostEarnedByJumps = 512 * kMiB;
constexpr Duration kStreamPause = 10s;
constexpr Duration kForgetFileAfter = 60s;

}  // namespace

LargeFiles::Advice LargeFiles::OnRead(const Entry& entry, ByteRange range, TimePoint now, Caution caution) {
  Sweep(now);
  Shard& shard = shards_.For(entry.id);
  const Lock lock(shard.mutex);
  File& file = shard.files[entry.id];
  file.last_read = now;
  Advice advice;
  NoteRead(entry, file, range.size(), caution.longest_hint > 0, advice);

  const int jumps_before = file.jumps;
  const bool is_strict = caution.longest_hint > 0 || (caution.cannot_keep && file.wanders);
  const uint64_t shortest = is_strict ? kShortestAmongJumps + 2 * caution.longest_hint : kShortestStream;
  Stream& stream = StreamOf(file, range, is_strict ? shortest : 0);
  if (range.begin == 0 && stream.length == 0) stream.length = file.head_start / kWindowPerByteRead;
  // If the cache is full, what is asked for twice may be read and dropped in between, and downloaded again.
  stream.fetched_to = std::max(stream.fetched_to, advice.ahead.end);
  stream.next = std::max(stream.next, range.end);
  stream.length += range.size();
  stream.last_read = now;
  stream.read_at = file.bytes_read;
  // One large read, as posix_fadvise makes, does not say that another will follow.
  advice.is_streaming = stream.length > std::max(shortest, caution.cannot_keep ? 2 * range.size() : 0);
  if (advice.is_streaming && advice.ahead.empty()) ExtendWindow(file, stream, entry.size, advice);
  advice.jumped = file.jumps > jumps_before;
  if (advice.jumped) JudgeJumps(entry.size, file, advice);
  advice.wanders = file.wanders;
  return advice;
}

void LargeFiles::JudgeJumps(uint64_t size, File& file, Advice& advice) {
  const bool goes_back = 5 * file.backward_jumps >= file.jumps;
  // A checkpoint is read out of order too, but in long runs.
  if (file.all_jumps < kJumpsToScatter ? file.jumps > kJumpsToLookUp : file.jumps >= kJumpsToScatter)
    file.wanders = goes_back && file.bytes_read / file.all_jumps < kShortestAmongJumps;
  if (goes_back && file.jumps > kJumpsToLookUp && file.earned < std::min(3 * size, kMostEarnedByJumps)) {
    file.earned += kSmallFile;
    earned_by_jumps_ = std::min(earned_by_jumps_ + kSmallFile, kMostEarnedByJumps);
  }
  if (!file.suspected && file.jumps >= 2 && earned_by_jumps_ >= size) {
    earned_by_jumps_ = Excess(earned_by_jumps_, size);
    advice.suspected = file.suspected = true;
  }
  if (file.jumps < kJumpsToScatter) return;
  advice.scattered = goes_back;
  file.jumps = file.backward_jumps = 0;
}

void LargeFiles::NoteRead(const Entry& entry, File& file, uint64_t bytes, bool is_hinted, Advice& advice) {
  const auto passes = [&](uint64_t mark) {
    return file.bytes_read < mark && file.bytes_read + bytes >= mark;
  };
  advice.newly_used = passes(kUsedFrom);
  if (file.bytes_read == 0 && !is_hinted && TakeHeadStart(entry)) {
    file.head_start = std::min({entry.size, kLongestHeadStart,
                                std::max(window_budget_() / 32, Excess(window_budget_(), claims_) / 4)});
    advice.ahead = {0, file.head_start};
    advice.request_size = kMiB;
  }
  const bool whole = passes(entry.size / 10 * 9);
  file.bytes_read += bytes;
  if (!whole || is_hinted) return;
  const Lock lock(mutex_);
  // The first may be a coincidence.
  int& earned = head_starts_.try_emplace(std::string(ExtensionOf(entry.name)), -2).first->second;
  earned = std::min(kMostHeadStarts, earned + 2);
}

bool LargeFiles::TakeHeadStart(const Entry& entry) {
  const Lock lock(mutex_);
  const auto earned = head_starts_.find(ExtensionOf(entry.name));
  if (earned == head_starts_.end() || earned->second <= 0) return false;
  --earned->second;
  return true;
}

bool LargeFiles::IsLikelyReadWhole(const Entry& entry) const {
  const Lock lock(mutex_);
  const auto earned = head_starts_.find(ExtensionOf(entry.name));
  return earned != head_starts_.end() && earned->second > 0;
}

// Reads that arrive out of order start streams of their own, which the read that fills the gap joins up.
// Until it is `strict_until` long, a stream takes only a read that begins where it ends.
LargeFiles::Stream& LargeFiles::StreamOf(File& file, ByteRange range, uint64_t strict_until) {
  const auto apart = [&](const Stream& stream) {
    if (stream.length < strict_until) return range.begin != stream.next;
    // The longer a stream, the more it takes to be sure that a read is not part of it. Gaps ahead are
    // tolerated less, since they may be what a reader of columns skips on purpose.
    const uint64_t behind = std::max(range.size(), std::min(stream.length, kWidestSlack));
    const uint64_t ahead = std::min(behind, std::max({range.size(), kUsualGap, stream.length / 8}));
    return range.end + behind < stream.next || range.begin > stream.next + ahead;
  };
  const auto near = std::partition(file.streams.begin(), file.streams.end(), apart);
  if (near == file.streams.end()) return StartStream(file, range.begin);
  for (; &file.streams.back() != &*near; file.streams.pop_back()) {
    Stream& other = file.streams.back();
    SetClaim(other, 0);
    near->next = std::max(near->next, other.next);
    near->length += other.length;
    file.runs -= near->is_run && other.is_run ? 1 : 0;
    near->is_run = near->is_run || other.is_run;
    near->fetched_to = std::max(near->fetched_to, other.fetched_to);
  }
  return *near;
}

LargeFiles::Stream& LargeFiles::StartStream(File& file, uint64_t offset) {
  ++file.jumps;
  ++file.all_jumps;
  if (offset < std::exchange(file.last_jump, offset)) ++file.backward_jumps;
  if (file.streams.size() < kMaxStreamsPerFile) return file.streams.emplace_back();
  Stream& least = *std::ranges::min_element(
      file.streams, {}, [](const Stream& stream) { return std::pair(stream.claim > 0, stream.last_read); });
  SetClaim(least, 0);
  return least = Stream();
}

void LargeFiles::ExtendWindow(File& file, Stream& stream, uint64_t file_size, Advice& advice) {
  if (!std::exchange(stream.is_run, true)) ++file.runs;
  // Those that the reader has left behind give up their share, and may lose what they fetched.
  for (Stream& other : file.streams) {
    if (file.bytes_read - other.read_at > file.runs * kWidestSlack) {
      SetClaim(other, 0);
      other.fetched_to = 0;
    }
  }
  const uint64_t usual_run = file.runs > 1 ? Excess(file.bytes_read, stream.length) / (file.runs - 1) : 0;
  const uint64_t wanted = std::max(kWindowPerByteRead * stream.length, usual_run);
  const uint64_t budget = window_budget_();
  SetClaim(stream, stream.next < file_size ? std::min(wanted, budget) : 0);
  if (stream.claim == 0) return;
  const double granted = std::min(1.0, static_cast<double>(budget) / static_cast<double>(claims_));
  const uint64_t window =
      std::max(kSmallestRequest, static_cast<uint64_t>(static_cast<double>(stream.claim) * granted));
  advice.request_size =
      std::clamp(std::bit_ceil(window / kRequestsPerWindow), kSmallestRequest, kLargestRequest);
  // Moving in whole requests keeps them large.
  const uint64_t target = std::min(file_size, RoundDown(stream.next + window, advice.request_size));
  advice.ahead = {std::max(stream.fetched_to, stream.next), target};
  stream.fetched_to = std::max(stream.fetched_to, target);
}

void LargeFiles::SetClaim(Stream& stream, uint64_t claim) {
  if (claim != stream.claim) claims_ += claim - std::exchange(stream.claim, claim);
}

void LargeFiles::Sweep(TimePoint now) {
  if (now < next_sweep_.load() || now < next_sweep_.exchange(now + 1s)) return;
  for (Shard& shard : shards_) {
    const Lock lock(shard.mutex);
    for (auto& [id, file] : shard.files) {
      for (Stream& stream : file.streams) {
        if (now - stream.last_read <= kStreamPause) continue;
        SetClaim(stream, 0);
        stream.fetched_to = 0;  // What was fetched may not be kept for ever.
      }
    }
    std::erase_if(shard.files,
                  [&](const auto& item) { return now - item.second.last_read > kForgetFileAfter; });
  }
}

}  // namespace feedfs
