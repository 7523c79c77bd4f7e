// Reading and downloading. Saving to the disk cache is in fetcher_save.cpp, unpacking in fetcher_unpack.cpp.
#include "cache/fetch/fetcher.h"

#include <algorithm>
#include <cstring>

#include "base/thread.h"

namespace feedfs {

// Pours one download into its chunks, and hands each over as soon as it is full.
class Fetcher::Receiver : public ReadSink {
 public:
  Receiver(Fetcher& fetcher, std::string key, std::vector<std::shared_ptr<Chunk>> chunks)
      : fetcher_(fetcher), key_(std::move(key)), chunks_(std::move(chunks)) {}

  void OnData(std::string_view bytes) override {
    while (!bytes.empty() && next_ < chunks_.size()) {
      Chunk& chunk = *chunks_[next_];
      try {
        if (filled_ == 0) chunk.buffer = fetcher_.buffers_.Allocate(chunk.range.size());
      } catch (const std::bad_alloc&) {
        return OnDone(IoError("out of memory; give feedfs more, or a smaller --buffer-size"));
      }
      const size_t count = std::min(bytes.size(), chunk.range.size() - filled_);
      std::memcpy(chunk.buffer.get() + filled_, bytes.data(), count);
      bytes.remove_prefix(count);
      filled_ += count;
      if (filled_ == chunk.range.size()) HandOver({});
    }
  }

  void OnDone(Status status) override {
    if (next_ == chunks_.size()) return;
    if (status.ok()) status = IoError("internal error: the download ended early");
    while (next_ < chunks_.size()) HandOver(status);
  }

 private:
  void HandOver(const Status& status) {
    filled_ = 0;
    fetcher_.OnDownloaded(key_, std::exchange(chunks_[next_++], nullptr), status);
  }

  Fetcher& fetcher_;
  const std::string key_;
  std::vector<std::shared_ptr<Chunk>> chunks_;
  size_t next_ = 0;
  size_t filled_ = 0;
};

Fetcher::Fetcher(ByteSource& source, std::shared_ptr<DiskCache> disk, FetcherConfig config,
                 ReopeningCache::Opener reopen)
    : source_(source),
      cache_(std::move(disk), std::move(reopen)),
      config_(config),
      scheduler_(source, {config.max_requests, config.memory / 2, config.retry_for, config.hedge_after}) {}

void Fetcher::Start() {
  ThreadPool::StartReserve();
  scheduler_.Start();
  saver_ = StartThread("feedfs-save", [this] { RunSaver(); });
}

void Fetcher::Stop() {
  Lock lock(mutex_);
  if (std::exchange(stopping_, true)) return;
  lock.unlock();
  saved_.notify_all();
  scheduler_.Stop();
  if (unpacker_) unpacker_->Stop();
  workers_.Drain();
  lock.lock();
  saver_stopping_ = true;
  lock.unlock();
  saver_needed_.notify_one();
  if (saver_.joinable()) saver_.join();
}

void Fetcher::Read(const ObjectRef& object, ByteRange range, ByteRange around, ReadCallback done) {
  ++reads_;
  read_bytes_ += range.size();
  Collect(object, range, around, {.priority = Priority::kReader},
          std::make_shared<PendingRead>(range, std::move(done), true));
}

void Fetcher::Gather(const ObjectRef& object, ByteRange range, const FetchOptions& how, ReadCallback done) {
  Collect(object, range, range, how, std::make_shared<PendingRead>(range, std::move(done), false));
}

// Runs `look`, which tells whether something is missing on disk, without the lock; and if so `fetch`, with
// it. What was saved since `batches` may have left memory too, and would be downloaded twice, so then it
// looks again.
void Fetcher::IfMissing(uint64_t batches, const std::invocable auto& look, const std::invocable auto& fetch) {
  while (look()) {
    const Lock lock(mutex_);
    if (std::exchange(batches, batches_saved_) == batches_saved_) return fetch();
  }
}

void Fetcher::Collect(const ObjectRef& object, ByteRange range, ByteRange around, const FetchOptions& how,
                      const std::shared_ptr<PendingRead>& read) {
  const ObjectId id = Identify(object);
  // Memory before disk: a chunk leaves memory only once the disk has it, so this order cannot miss both.
  Lock lock(mutex_);
  Ranges gaps = Attach(object, id, {range}, how.priority, read);
  const uint64_t batches = batches_saved_;
  lock.unlock();
  Ranges nearby;
  const auto look = [&] {
    gaps = ReadFromDisk(id, gaps, *read);
    if (!gaps.empty()) nearby = MissingOnDisk(id, {object.Widen(around)}, false);
    return !gaps.empty();
  };
  IfMissing(batches, look, [&]() REQUIRES(mutex_) {
    if (stopping_) {
      read->Fail(Stopping());
    } else if (config_.offline && !object.derivation) {
      read->Fail(IoError("it is not cached, and the mount is --offline"));
    } else {
      StartDownloads(object, id, nearby, how);
      StartDownloads(object, id, gaps, how);
      Attach(object, id, gaps, how.priority, read);
    }
  });
  if (read->waited() && read->counted()) ++waits_;
  if (read->waited() || !gaps.empty()) scheduler_.Pump();
  Fulfil(*read);
}

void Fetcher::Fulfil(PendingRead& read) {
  const Duration waited = read.Fulfil();
  if (read.counted()) waited_ += waited.count();
}

// Gives `read` the parts of `ranges` that are in memory or on their way there, and returns the rest.
Fetcher::Ranges Fetcher::Attach(const ObjectRef& object, const ObjectId& id, const Ranges& ranges,
                                Priority priority, const std::shared_ptr<PendingRead>& read) {
  Ranges gaps;
  for (const ByteRange range : ranges) {
    const ChunkTable::Coverage coverage = chunks_.Cover(id, range);
    gaps.insert(gaps.end(), coverage.gaps.begin(), coverage.gaps.end());
    for (const std::shared_ptr<Chunk>& chunk : coverage.chunks) {
      const ByteRange part = range.Intersect(chunk->range);
      chunk->bytes_read += part.size();
      if (chunk->state == Chunk::State::kDownloading) {
        read->Expect();
        chunk->waiters.emplace_back(read, part);
        if (const auto download = chunk->download.lock()) scheduler_.Promote(download, priority);
        if (object.derivation && priority == Priority::kReader && !std::exchange(chunk->urgent, true))
          unpacker_->Want(object, chunk->range, priority);
      } else {
        read->Add(part, chunk->buffer, chunk->range.begin);
        const auto pinned = chunk->state == Chunk::State::kRefused ? cache_.retention().Pinned() : nullptr;
        pinned && !pinned->Within(id, part).empty() ? QueueForSaving(chunk) : chunks_.Review(*chunk);
      }
    }
  }
  return gaps;
}

Fetcher::Ranges Fetcher::ReadFromDisk(const ObjectId& id, const Ranges& ranges, PendingRead& read,
                                      bool again) {
  const std::shared_ptr<DiskCache> disk = cache_.get();
  if (disk == nullptr) return ranges;
  Ranges gaps;
  bool vanished = false;
  for (ByteRange rest : ranges) {
    const std::vector<Extent> extents = disk->Find(id, rest);
    disk->MarkUsed(extents);
    for (const Extent& extent : extents) {
      const ByteRange part = rest.Intersect(extent.range);
      if (part.empty()) continue;
      const ByteRange pieces = extent.PiecesAround(part);
      BufferPool::Buffer buffer = buffers_.Allocate(pieces.size());
      if (!disk->Read(extent, pieces, {buffer.get(), pieces.size()}, part.size())) {
        vanished = true;
        continue;
      }
      read.Add(part, std::move(buffer), pieces.begin);
      if (part.begin > rest.begin) gaps.push_back({rest.begin, part.begin});
      rest.begin = part.end;
    }
    if (!rest.empty()) gaps.push_back(rest);
  }
  // What was found and is gone may only have been moved.
  return vanished && !again ? ReadFromDisk(id, gaps, read, true) : gaps;
}

Fetcher::Ranges Fetcher::MissingOnDisk(const ObjectId& id, const Ranges& ranges, bool will_read) {
  const std::shared_ptr<DiskCache> disk = cache_.get();
  if (disk == nullptr) return ranges;
  Ranges missing;
  for (const ByteRange range : ranges) {
    const std::vector<Extent> extents = disk->Find(id, range);
    disk->MarkUsed(extents);
    if (will_read)
      std::ranges::for_each(extents, [&](const Extent& extent) { disk->WillRead(extent, range); });
    std::ranges::copy(GapsBetween(extents, range), std::back_inserter(missing));
  }
  return missing;
}

uint64_t Fetcher::MissingBytes(const ObjectRef& object, ByteRange range) const {
  uint64_t bytes = 0;
  for (const ByteRange gap : GapsBetween(cache_.Find(Identify(object), range), range)) bytes += gap.size();
  return bytes;
}

void Fetcher::Prefetch(const ObjectRef& object, ByteRange range, const FetchOptions& how) {
  const ObjectId id = Identify(object);
  Lock lock(mutex_);
  Ranges gaps = Adopt(id, range, how);
  const uint64_t batches = batches_saved_;
  lock.unlock();
  const auto look = [&] {
    gaps = MissingOnDisk(id, gaps, how.priority == Priority::kReadAhead);
    if (object.derivation && !gaps.empty()) {
      for (ByteRange& gap : gaps) gap = object.Widen(gap);
      gaps = MissingOnDisk(id, gaps, false);
    }
    return !gaps.empty();
  };
  IfMissing(batches, look, [&]() REQUIRES(mutex_) {
    if (!stopping_ && !config_.offline) StartDownloads(object, id, gaps, how);
  });
  scheduler_.Pump();
}

// Applies `how` to the chunks that overlap `range`, and returns the rest of it.
Fetcher::Ranges Fetcher::Adopt(const ObjectId& id, ByteRange range, const FetchOptions& how) {
  ChunkTable::Coverage coverage = chunks_.Cover(id, range);
  for (const std::shared_ptr<Chunk>& chunk : coverage.chunks) {
    if (how.observer && chunk->state == Chunk::State::kSaved) {
      // It may have been evicted since, which only the disk can tell.
      coverage.gaps.push_back(range.Intersect(chunk->range));
      chunks_.Remove(*chunk);
      continue;
    }
    chunk->read_ahead = chunk->read_ahead || how.priority == Priority::kReadAhead;
    chunk->displace_before = std::max(chunk->displace_before, how.displace_before);
    if (const auto download = chunk->download.lock()) scheduler_.Promote(download, how.priority);
    if (how.observer) {
      how.observer->OnStarted(chunk->range.size());
      chunk->observers.push_back(how.observer);
      if (chunk->state == Chunk::State::kRefused) QueueForSaving(chunk);
    }
  }
  return std::move(coverage.gaps);
}

std::vector<std::shared_ptr<Chunk>> Fetcher::AddChunks(const ObjectId& id, ByteRange range,
                                                       const FetchOptions& how) {
  std::vector<std::shared_ptr<Chunk>> chunks;
  for (uint64_t at = range.begin; at < range.end; at = chunks.back()->range.end) {
    chunks.push_back(chunks_.Add(id, range.Intersect({at, RoundUp(at + 1, kMaxExtentSize)})));
    chunks.back()->no_store = how.no_store;
  }
  Adopt(id, range, how);
  return chunks;
}

void Fetcher::StartDownloads(const ObjectRef& object, const ObjectId& id, const Ranges& ranges,
                             const FetchOptions& how) {
  for (const ByteRange range : ranges) {
    // Chunks that others started since the caller looked are adopted instead.
    for (ByteRange rest : Adopt(id, range, how)) {
      if (object.derivation) {
        StartUnpacking(object, id, rest, how);
        continue;
      }
      while (!rest.empty()) {
        const ByteRange request = rest.Intersect({rest.begin, RoundUp(rest.begin + 1, how.request_size)});
        rest.begin = request.end;
        const std::vector<std::shared_ptr<Chunk>> chunks = AddChunks(id, request, how);
        const auto download = scheduler_.Enqueue(object, request, how.priority,
                                                 std::make_shared<Receiver>(*this, object.key, chunks));
        for (const std::shared_ptr<Chunk>& chunk : chunks) chunk->download = download;
      }
    }
  }
}

void Fetcher::OnDownloaded(const std::string& key, const std::shared_ptr<Chunk>& chunk,
                           const Status& status) {
  Lock lock(mutex_);
  const auto waiters = std::exchange(chunk->waiters, {});
  chunk->download.reset();
  if (status.ok()) {
    QueueForSaving(chunk);
  } else {
    const Status named = status.Wrap(key + ": ");
    for (const auto& observer : chunk->observers) observer->OnSettled(chunk->range.size(), named);
    chunks_.Remove(*chunk);
  }
  while (buffers_.bytes_in_use() > config_.memory && chunks_.RemoveOneIdle()) {
  }
  lock.unlock();
  for (const auto& [read, part] : waiters) {
    status.ok() ? read->Add(part, chunk->buffer, chunk->range.begin) : read->Fail(status);
    Fulfil(*read);
  }
}

FetcherStats Fetcher::stats() const {
  return {reads_, read_bytes_, waits_, Duration(waited_), scheduler_.stats()};
}

}  // namespace feedfs
