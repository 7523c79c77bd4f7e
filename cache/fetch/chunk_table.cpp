#include "cache/fetch/chunk_table.h"

namespace feedfs {
namespace {

constexpr Duration kCheapLifetime = 30s;
constexpr Duration kDearLifetime = 10min;

}  // namespace

ChunkTable::Coverage ChunkTable::Cover(const ObjectId& object, ByteRange range) const {
  Coverage coverage;
  for (auto it = chunks_.upper_bound({object, range.begin}); it != chunks_.end() && !range.empty(); ++it) {
    const Chunk& chunk = *it->second;
    if (chunk.object != object || chunk.range.begin >= range.end) break;
    if (chunk.range.begin > range.begin) coverage.gaps.push_back({range.begin, chunk.range.begin});
    coverage.chunks.push_back(it->second);
    range.begin = chunk.range.end;
  }
  if (!range.empty()) coverage.gaps.push_back(range);
  return coverage;
}

std::shared_ptr<Chunk> ChunkTable::Add(const ObjectId& object, ByteRange range) {
  return chunks_[{object, range.end}] = std::make_shared<Chunk>(object, range);
}

void ChunkTable::Unlist(Chunk& chunk) {
  if (chunk.idle_list != nullptr) std::exchange(chunk.idle_list, nullptr)->erase(chunk.idle_place);
}

// No dear chunk is older than its lifetime, so all the cheap ones come first.
void ChunkTable::NoteIdleChunks() {
  const TimePoint loss = !cheap_.empty()  ? cheap_.front()->idle_since - kDearLifetime
                         : !dear_.empty() ? dear_.front()->idle_since
                                          : TimePoint::max();
  least_loss_.store(loss, std::memory_order_relaxed);
}

void ChunkTable::Remove(Chunk& chunk) {
  Unlist(chunk);
  NoteIdleChunks();
  chunks_.erase({chunk.object, chunk.range.end});
}

void ChunkTable::Review(Chunk& chunk) {
  Unlist(chunk);
  if (chunk.state == Chunk::State::kDownloading || chunk.state == Chunk::State::kUnsaved)
    return NoteIdleChunks();
  const bool is_saved = chunk.state == Chunk::State::kSaved;
  if (chunk.bytes_read >= chunk.range.size() || (is_saved && !chunk.read_ahead)) return Remove(chunk);
  chunk.idle_list = chunk.read_ahead && !is_saved ? &dear_ : &cheap_;
  chunk.idle_place = chunk.idle_list->insert(chunk.idle_list->end(), &chunk);
  chunk.idle_since = Clock::now();
  NoteIdleChunks();
}

bool ChunkTable::RemoveOneIdle() {
  const std::list<Chunk*>& list = cheap_.empty() ? dear_ : cheap_;
  if (list.empty()) return false;
  Remove(*list.front());
  return true;
}

void ChunkTable::RemoveLongIdle() {
  const TimePoint now = Clock::now();
  while (!cheap_.empty() && now - cheap_.front()->idle_since > kCheapLifetime) Remove(*cheap_.front());
  while (!dear_.empty() && now - dear_.front()->idle_since > kDearLifetime) Remove(*dear_.front());
}

}  // namespace feedfs
