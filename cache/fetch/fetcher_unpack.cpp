// The Fetcher's side of unpacking. Chunks of an unpacked object wait as for a download, and an Unpacker fills
// them. What it passes on the way becomes chunks too, and so reaches the disk cache.
#include <algorithm>

#include "cache/fetch/fetcher.h"

namespace feedfs {
namespace {

bool IsAwaited(const Chunk& chunk) { return chunk.state == Chunk::State::kDownloading && !chunk.claimed; }

}  // namespace

void Fetcher::StartUnpacking(const Subject& of, ByteRange range, const FetchOptions& how) {
  for (const std::shared_ptr<Chunk>& chunk : AddChunks(of, range, how))
    chunk->urgent = how.priority == Priority::kReader;
  unpacker_->Want(of.object, range, how.priority);
}

ByteRange Fetcher::Awaited(const ObjectRef& object, ByteRange range) {
  const Subject of = SubjectOf(object);
  ByteRange hull;
  const Lock lock(of.table.mutex);
  for (const std::shared_ptr<Chunk>& chunk : of.table.Cover(of.id, range).chunks) {
    if (IsAwaited(*chunk)) hull = {hull.empty() ? chunk->range.begin : hull.begin, chunk->range.end};
  }
  return hull;
}

std::vector<std::shared_ptr<Chunk>> Fetcher::Claim(const Subject& of, ByteRange range) {
  std::vector<std::shared_ptr<Chunk>> chunks = of.table.Cover(of.id, range).chunks;
  std::erase_if(chunks,
                [&](const auto& chunk) { return !IsAwaited(*chunk) || !range.Contains(chunk->range); });
  for (const std::shared_ptr<Chunk>& chunk : chunks) chunk->claimed = true;
  return chunks;
}

void Fetcher::Supply(const ObjectRef& object, uint64_t offset, std::string_view bytes) {
  const Subject of = SubjectOf(object);
  const ByteRange range{offset, offset + bytes.size()};
  const Ranges missing = MissingOnDisks(of.id, {range}, Use::kInUse);
  const auto is_to_be_read = [](const std::shared_ptr<Chunk>& chunk) {
    return !chunk->waiters.empty() || chunk->read_ahead;
  };
  Lock lock(of.table.mutex);
  while (!stopping_ && write_back_.IsBehind() &&
         std::ranges::none_of(of.table.Cover(of.id, range).chunks, is_to_be_read)) {
    const Unlock unlocked(of.table.mutex);
    write_back_.AwaitProgress();
  }
  AddMissingChunks(of, missing);
  const std::vector<std::shared_ptr<Chunk>> chunks = Claim(of, range);
  lock.unlock();
  FillChunks(object, chunks, offset, bytes);
}

void Fetcher::Refuse(const ObjectRef& object, ByteRange range, const Status& status) {
  const Subject of = SubjectOf(object);
  Lock lock(of.table.mutex);
  const std::vector<std::shared_ptr<Chunk>> chunks = Claim(of, range);
  lock.unlock();
  for (const std::shared_ptr<Chunk>& chunk : chunks) OnDownloaded(object.key, chunk, status);
}

}  // namespace feedfs
