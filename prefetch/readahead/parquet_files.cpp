#include "prefetch/readahead/parquet_files.h"

#include <algorithm>

#include "base/units.h"

namespace feedfs {
namespace {

constexpr uint64_t kLargestFooter = 16 * kMiB;
// A read of one chunk begins at a page's start, in the chunk before; and the kernel reads on into the one
// after.
constexpr uint64_t kLeastRead = 64 * kKiB;
constexpr uint64_t kLongestOverrun = 2 * kMiB + kLeastRead;
constexpr size_t kMostFilesInShard = 8;
constexpr uint64_t kMostChunksAhead = 16;

}  // namespace

void ParquetFiles::Footer::Set(std::string tail) {
  const Lock lock(mutex_);
  tail_ = std::move(tail);
}

std::optional<std::string> ParquetFiles::Footer::Take() {
  const Lock lock(mutex_);
  return std::exchange(tail_, std::nullopt);
}

std::optional<ParquetFiles::Advice> ParquetFiles::OnRead(const Entry& entry, ByteRange range, TimePoint now) {
  Advice advice;
  Shard& shard = shards_.For(entry.inode_number + entry.id);
  const Lock lock(shard.mutex);
  if (!shard.files.contains(entry.id)) {
    if (range.end + kUsualFooter <= entry.size) return std::nullopt;
    if (shard.files.size() == kMostFilesInShard)
      shard.files.erase(
          std::ranges::min_element(shard.files, {}, [](const auto& item) { return item.second.last_read; }));
    advice.tail = {entry.size - kUsualFooter, entry.size};
    advice.footer = shard.files[entry.id].footer = std::make_shared<Footer>();
  }
  File& file = shard.files[entry.id];
  // Another pass may want other columns, and what was fetched may be gone.
  if (now - std::exchange(file.last_read, now) > 10s) {
    for (Chunk& chunk : file.chunks) chunk = {chunk.place, chunk.next_in_column};
  }
  if (file.footer) TakeFooter(entry, file, advice);
  if (!file.footer && file.chunks.empty()) return std::nullopt;
  const uint64_t most = entry.size / 4 * 3;
  advice.newly_used = file.bytes_read < most && file.bytes_read + range.size() >= most;
  file.bytes_read += range.size();
  auto chunk = std::ranges::upper_bound(file.chunks, range.begin, {},
                                        [](const Chunk& each) { return each.place.range.end; });
  for (; chunk != file.chunks.end() && chunk->place.range.begin < range.end; ++chunk)
    Follow(file, *chunk, range.Intersect(chunk->place.range), advice);
  return advice;
}

void ParquetFiles::TakeFooter(const Entry& entry, File& file, Advice& advice) {
  const std::optional<std::string> tail = file.footer->Take();
  if (!tail) return;
  const uint64_t size = ParquetFooterSize(*tail).value_or(0);
  if (size > tail->size() && size <= std::min(kLargestFooter, entry.size)) {
    advice.tail = {entry.size - size, entry.size};
    advice.footer = file.footer;
    return;
  }
  file.footer = nullptr;
  std::map<uint32_t, size_t> latest;  // By column.
  for (const ColumnChunk& place : ReadColumnChunks(*tail, entry.size)) {
    if (const auto before = latest.find(place.column); before != latest.end())
      file.chunks[before->second].next_in_column = file.chunks.size();
    latest[place.column] = file.chunks.size();
    file.chunks.push_back({place});
  }
}

void ParquetFiles::Follow(File& file, Chunk& chunk, ByteRange part, Advice& advice) const {
  const auto fetch = [&](Chunk& which, uint64_t from, uint64_t bytes) {
    const ByteRange range =
        which.place.range.Intersect({std::max(from, which.fetched_to), RoundUp(from + bytes, kMiB)});
    if (range.empty()) return;
    advice.ahead.push_back(range);
    which.fetched_to = range.end;
  };
  chunk.bytes_read += part.size();
  const bool overrun =
      &chunk != file.chunks.data() && (&chunk - 1)->bytes_read > kLeastRead && chunk.in_a_row == 0;
  if (chunk.bytes_read < std::min(overrun ? kLongestOverrun : kLeastRead, chunk.place.range.size())) return;
  fetch(chunk, part.end, window_);
  if (std::exchange(chunk.wanted, true) || chunk.next_in_column == SIZE_MAX) return;
  Chunk* next = &file.chunks[chunk.next_in_column];
  next->in_a_row = chunk.in_a_row + 1;
  uint64_t room = window_;
  for (uint64_t left = std::min(chunk.in_a_row, kMostChunksAhead); left > 0 && room > 0; --left) {
    fetch(*next, next->place.range.begin, room);
    room = Excess(room, next->place.range.size());
    if (next->next_in_column == SIZE_MAX) break;
    next = &file.chunks[next->next_in_column];
  }
}

}  // namespace feedfs
