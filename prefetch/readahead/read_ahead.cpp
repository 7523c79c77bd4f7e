#include "prefetch/readahead/read_ahead.h"

namespace feedfs {
namespace {

// The kernel widens its read-ahead in steps up to this, each of which would wait for a round trip.
constexpr uint64_t kAfterJump = 128 * kKiB;

}  // namespace

ReadAhead::Advice ReadAhead::OnRead(const Entry& file, ByteRange range, TimePoint now) {
  Advice advice{.around = {0, file.size}};
  const bool is_hinted = IsHinted(file.id);
  if (file.size <= kSmallFile) return is_hinted && !TreeFits() ? Advice{.around = range} : advice;
  advice.around =
      advice.around.Intersect({RoundDown(range.begin, kTouchSize), RoundUp(range.end, kTouchSize)});
  if (auto columns = ParquetFiles::IsParquet(file) && !is_hinted ? parquet_files_.OnRead(file, range, now)
                                                                 : std::nullopt) {
    advice.columns = *std::move(columns);
    advice.stream.newly_used = advice.columns.newly_used;
    return advice;
  }
  const bool fits = TreeFits();
  advice.stream = large_files_.OnRead(file, range, now, {is_hinted ? longest_hint_.load() : 0, !fits});
  if (is_hinted || file.size > Capacity() || (!fits && advice.stream.wanders)) {
    advice.around = range;
  } else if (fits && advice.stream.jumped && range.begin > 0) {
    advice.around.end = std::min(file.size, advice.around.end + kAfterJump);
  }
  return advice;
}

uint64_t ReadAhead::Capacity() const {
  if (capacity_ != 0) return capacity_;
  // A successor may serve before its cache is open, and that size must not be remembered.
  const bool is_settled = !fetcher_.cache().IsReopening();
  const uint64_t capacity = std::max<uint64_t>(1, fetcher_.cache().Usage().capacity);
  if (is_settled) capacity_ = capacity;
  return capacity;
}

void ReadAhead::NoteHint(FilePart part) {
  if (!part.is_range()) return hinted_.Remove(part.file);
  hinted_.Add(part.file);
  longest_hint_ = std::max(longest_hint_.load(), part.range().size());
}

void ReadAhead::ForgetHints() {
  hinted_.Clear();
  longest_hint_ = 0;
}

ByteRange ReadAhead::FirstPart(const Entry& file, uint64_t most_bytes) const {
  if (file.size <= kSmallFile) return {0, file.size};
  if (!IsReadInParts(file)) return {0, std::min(file.size, RoundUp(most_bytes, kMiB))};
  if (!ParquetFiles::IsParquet(file)) return {0, kTouchSize};
  return {RoundDown(file.size - ParquetFiles::kUsualFooter, kTouchSize), file.size};
}

bool ReadAhead::IsReadInParts(const Entry& file) const {
  return !file.is_folder && file.size > kSmallFile && !large_files_.IsLikelyReadWhole(file);
}

}  // namespace feedfs
