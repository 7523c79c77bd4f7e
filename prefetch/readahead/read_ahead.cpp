#include "prefetch/readahead/read_ahead.h"

namespace feedfs {

ReadAhead::Advice ReadAhead::OnRead(const Entry& file, ByteRange range, TimePoint now) {
  Advice advice{.around = {0, file.size}};
  if (file.size <= kSmallFile) return advice;
  advice.around =
      advice.around.Intersect({RoundDown(range.begin, kTouchSize), RoundUp(range.end, kTouchSize)});
  if (auto columns = ParquetFiles::IsParquet(file) ? parquet_files_.OnRead(file, range, now) : std::nullopt) {
    advice.columns = *std::move(columns);
    advice.stream.newly_used = advice.columns.newly_used;
  } else {
    advice.stream = large_files_.OnRead(file, range, now);
  }
  return advice;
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
