// The Fetcher's side of unpacking. Chunks of an unpacked object wait as for a download, and an Unpacker fills
// them. What it passes on the way becomes chunks too, and so reaches the disk cache.
#include <algorithm>
#include <cstring>

#include "cache/fetch/fetcher.h"

namespace feedfs {
namespace {

bool IsAwaited(const Chunk& chunk) { return chunk.state == Chunk::State::kDownloading && !chunk.claimed; }

}  // namespace

void Fetcher::StartUnpacking(const ObjectRef& object, const ObjectId& id, ByteRange range,
                             const FetchOptions& how) {
  for (const std::shared_ptr<Chunk>& chunk : AddChunks(id, range, how))
    chunk->urgent = how.priority == Priority::kReader;
  unpacker_->Want(object, range, how.priority);
}

ByteRange Fetcher::Awaited(const ObjectRef& object, ByteRange range) {
  const ObjectId id = Identify(object);
  ByteRange hull;
  const Lock lock(mutex_);
  for (const std::shared_ptr<Chunk>& chunk : chunks_.Cover(id, range).chunks) {
    if (IsAwaited(*chunk)) hull = {hull.empty() ? chunk->range.begin : hull.begin, chunk->range.end};
  }
  return hull;
}

std::vector<std::shared_ptr<Chunk>> Fetcher::Claim(const ObjectId& id, ByteRange range) {
  std::vector<std::shared_ptr<Chunk>> chunks = chunks_.Cover(id, range).chunks;
  std::erase_if(chunks,
                [&](const auto& chunk) { return !IsAwaited(*chunk) || !range.Contains(chunk->range); });
  for (const std::shared_ptr<Chunk>& chunk : chunks) chunk->claimed = true;
  return chunks;
}

void Fetcher::Supply(const ObjectRef& object, uint64_t offset, std::string_view bytes) {
  const ObjectId id = Identify(object);
  const ByteRange range{offset, offset + bytes.size()};
  const Ranges missing = MissingOnDisk(id, {range}, false);
  Lock lock(mutex_);
  const auto has_reader = [](const std::shared_ptr<Chunk>& chunk) { return !chunk->waiters.empty(); };
  saved_.wait(lock, [&]() REQUIRES(mutex_) {
    return stopping_ || unsaved_bytes_ <= config_.memory / 4 ||
           std::ranges::any_of(chunks_.Cover(id, range).chunks, has_reader);
  });
  for (const ByteRange part : missing) {
    for (const ByteRange gap : chunks_.Cover(id, part).gaps) AddChunks(id, gap, {});
  }
  const std::vector<std::shared_ptr<Chunk>> chunks = Claim(id, range);
  lock.unlock();
  for (const std::shared_ptr<Chunk>& chunk : chunks) {
    Status status;
    try {
      chunk->buffer = buffers_.Allocate(chunk->range.size());
      std::memcpy(chunk->buffer.get(), bytes.data() + (chunk->range.begin - offset), chunk->range.size());
    } catch (const std::bad_alloc&) {
      status = IoError("out of memory");
    }
    OnDownloaded(object.key, chunk, status);
  }
}

void Fetcher::Refuse(const ObjectRef& object, ByteRange range, const Status& status) {
  const auto identified = Identify(object);
  Lock lock(mutex_);
  const std::vector<std::shared_ptr<Chunk>> chunks = Claim(identified, range);
  lock.unlock();
  for (const std::shared_ptr<Chunk>& chunk : chunks) OnDownloaded(object.key, chunk, status);
}

}  // namespace feedfs
