// Reading and downloading. The disk cache is in fetcher_disk.cpp, unpacking in fetcher_unpack.cpp.
#include "cache/fetch/fetcher.h"

#include <algorithm>
#include <cstring>

#include "base/allocator.h"
#include "base/cores.h"

namespace feedfs {
namespace {

constexpr size_t kMostInBatch = 128;

void Apply(const FetchOptions& how, Chunk& chunk) {
  chunk.read_ahead = chunk.read_ahead || how.priority == Priority::kReadAhead;
  chunk.displace_before = std::max<WallTime>(chunk.displace_before, how.displace_before);
  if (!how.observer) return;
  how.observer->OnStarted(chunk.range.size());
  chunk.observers.push_back(how.observer);
}

}  // namespace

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

Fetcher::Fetcher(ByteSource& source, std::vector<CacheDisk> disks, FetcherConfig config)
    : source_(source),
      cache_(std::move(disks)),
      config_(config),
      scheduler_(source, {config.max_requests, config.memory / 2, config.retry_for, config.hedge_after,
                          [this] { return write_back_.IsBehind(); }}),
      workers_("feedfs-work", std::max<size_t>(16, UsableCores())) {}

void Fetcher::Start() {
  ThreadPool::StartReserve();
  scheduler_.Start();
  write_back_.Start();
}

void Fetcher::Stop() {
  if (stopping_.exchange(true)) return;
  // Taking each lock once waits out the threads that saw `stopping_` false.
  for (ChunkTable& table : tables_) const Lock passing(table.mutex);
  scheduler_.Stop();
  if (unpacker_) unpacker_->Stop();
  ResumePostponed();
  workers_.Drain();
  write_back_.Stop();
}

Fetcher::Subject Fetcher::SubjectOf(const ObjectRef& object) {
  const ObjectId id = Identify(object);
  return {object, id, TableOf(id)};
}

void Fetcher::Read(const ObjectRef& object, ByteRange range, ByteRange around, ReadCallback done) {
  ++reads_;
  read_bytes_ += range.size();
  Begin(object, range, around, {.priority = Priority::kReader}, std::move(done), true);
}

void Fetcher::Gather(const ObjectRef& object, ByteRange range, const FetchOptions& how, ReadCallback done) {
  Begin(object, range, range, how, std::move(done), false);
}

void Fetcher::Begin(const ObjectRef& object, ByteRange range, ByteRange around, const FetchOptions& how,
                    ReadCallback done, bool counted) {
  // What the source no longer has, or may not be asked for, may be on the disk that is closed.
  if (cache_.IsReopening()) {
    done = [=, this](const Status& status, std::span<const std::string_view> parts) {
      if (status.code() == Code::kStale || (config_.offline && !status.ok())) {
        const Lock lock(postponed_mutex_);
        if (!stopping_)
          return postponed_.push_back([=, this] { Begin(object, range, around, how, done, counted); });
      }
      done(status, parts);
    };
  }
  Collect(object, range, around, how, std::make_shared<PendingRead>(range, std::move(done), counted));
}

void Fetcher::ResumePostponed() {
  const Lock lock(postponed_mutex_);
  for (std::function<void()>& read : std::exchange(postponed_, {})) Defer(std::move(read));
}

// Runs `look`, which tells whether something is missing on disk, without the table's lock; and if so `fetch`,
// with it. What the table has saved since it counted `saved` may have left memory too, and would be
// downloaded twice, so then it looks again.
void Fetcher::IfMissing(const Subject& of, uint64_t saved, const std::invocable auto& look,
                        const std::invocable auto& fetch) {
  while (look()) {
    const Lock lock(of.table.mutex);
    if (std::exchange(saved, of.table.saved) == of.table.saved) return fetch();
  }
}

void Fetcher::Collect(const ObjectRef& object, ByteRange range, ByteRange around, const FetchOptions& how,
                      const std::shared_ptr<PendingRead>& read) {
  const Subject of = SubjectOf(object);
  // Memory before disk: a chunk leaves memory only once the disk has it, so this order cannot miss both.
  Lock lock(of.table.mutex);
  Ranges gaps = Attach(of, {range}, how.priority, read);
  const uint64_t saved = of.table.saved;
  lock.unlock();
  Ranges nearby;
  Batch batch(*this);
  const auto look = [&] {
    if (!gaps.empty()) gaps = ReadFromDisks({of, around, how, read}, std::move(gaps));
    if (!gaps.empty()) nearby = MissingOnDisks(of.id, {object.Widen(around)}, Use::kInUse);
    return !gaps.empty();
  };
  IfMissing(of, saved, look, [&] {
    of.table.mutex.AssertHeld();
    if (stopping_) {
      read->Fail(Stopping());
    } else if (config_.offline && !object.derivation) {
      read->Fail(IoError("it is not cached, and the mount is --offline"));
    } else {
      StartDownloads(of, nearby, how, batch.downloads_);
      StartDownloads(of, gaps, how, batch.downloads_);
      Attach(of, gaps, how.priority, read);
    }
  });
  if (read->waited() && read->counted()) ++waits_;
  if (read->waited() || !gaps.empty()) scheduler_.Pump(std::exchange(batch.downloads_, {}));
  Fulfil(*read);
}

void Fetcher::Fulfil(PendingRead& read) {
  const Duration waited = read.Fulfil();
  if (waited != Duration() && read.counted()) waited_ += waited.count();
}

// Gives `read` the parts of `ranges` that are in memory or on their way there, and returns the rest.
Fetcher::Ranges Fetcher::Attach(const Subject& of, const Ranges& ranges, Priority priority,
                                const std::shared_ptr<PendingRead>& read) {
  Ranges gaps;
  for (const ByteRange range : ranges) {
    const ChunkTable::Coverage coverage = of.table.Cover(of.id, range);
    gaps.insert(gaps.end(), coverage.gaps.begin(), coverage.gaps.end());
    for (const std::shared_ptr<Chunk>& chunk : coverage.chunks) {
      const ByteRange part = range.Intersect(chunk->range);
      chunk->bytes_read += part.size();
      if (chunk->state == Chunk::State::kDownloading) {
        read->ExpectDownload();
        chunk->waiters.emplace_back(read, part);
        if (const auto download = chunk->download.lock()) scheduler_.Promote(download, priority);
        if (of.object.derivation && priority == Priority::kReader && !std::exchange(chunk->urgent, true))
          unpacker_->Want(of.object, chunk->range, priority);
      } else {
        read->Add(part.begin, chunk->BytesOf(part), chunk->buffer);
        const auto pinned = chunk->state == Chunk::State::kRefused ? cache_.retention().Pinned() : nullptr;
        pinned && !pinned->Within(of.id, part).empty() ? QueueForSaving(of.table, chunk)
                                                       : of.table.Review(*chunk);
      }
    }
  }
  return gaps;
}

void Fetcher::Batch::Add(const ObjectRef& object, ByteRange range, const FetchOptions& how) {
  const Subject of = fetcher_.SubjectOf(object);
  Lock lock(of.table.mutex);
  Ranges gaps = fetcher_.Adopt(of, range, how);
  const uint64_t saved = of.table.saved;
  lock.unlock();
  const auto look = [&] {
    gaps = fetcher_.MissingOnDisks(of.id, std::move(gaps),
                                   how.priority == Priority::kReadAhead ? Use::kSoon : Use::kInUse);
    if (object.derivation && !gaps.empty()) {
      for (ByteRange& gap : gaps) gap = object.Widen(gap);
      gaps = fetcher_.MissingOnDisks(of.id, std::move(gaps), Use::kInUse);
    }
    return !gaps.empty();
  };
  IfMissing(of, saved, look, [&] {
    of.table.mutex.AssertHeld();
    if (!fetcher_.stopping_ && !fetcher_.config_.offline) fetcher_.StartDownloads(of, gaps, how, downloads_);
  });
  if (++added_ == kMostInBatch) Flush();
}

void Fetcher::Batch::Flush() {
  if (std::exchange(added_, 0) > 0 || !downloads_.empty())
    fetcher_.scheduler_.Pump(std::exchange(downloads_, {}));
}

bool Fetcher::IsDownloading(const ObjectRef& object, ByteRange range) {
  const Subject of = SubjectOf(object);
  const Lock lock(of.table.mutex);
  const ChunkTable::Coverage coverage = of.table.Cover(of.id, range);
  return coverage.gaps.empty() && std::ranges::any_of(coverage.chunks, [](const auto& chunk) {
           return chunk->state == Chunk::State::kDownloading;
         });
}

// Applies `how` to the chunks that overlap `range`, and returns the rest of it.
Fetcher::Ranges Fetcher::Adopt(const Subject& of, ByteRange range, const FetchOptions& how) {
  ChunkTable::Coverage coverage = of.table.Cover(of.id, range);
  for (const std::shared_ptr<Chunk>& chunk : coverage.chunks) {
    if (how.observer && chunk->state == Chunk::State::kSaved) {
      // It may have been evicted since, which only the disk can tell.
      coverage.gaps.push_back(range.Intersect(chunk->range));
      of.table.Remove(*chunk);
      continue;
    }
    Apply(how, *chunk);
    if (const auto download = chunk->download.lock()) scheduler_.Promote(download, how.priority);
    if (how.observer && chunk->state == Chunk::State::kRefused) QueueForSaving(of.table, chunk);
  }
  return std::move(coverage.gaps);
}

std::vector<std::shared_ptr<Chunk>> Fetcher::AddChunks(const Subject& of, ByteRange range,
                                                       const FetchOptions& how) {
  std::vector<std::shared_ptr<Chunk>> chunks;
  for (uint64_t at = range.begin; at < range.end; at = chunks.back()->range.end) {
    chunks.push_back(of.table.Add(of.id, range.Intersect({at, RoundUp(at + 1, kMaxExtentSize)})));
    chunks.back()->no_store = how.no_store;
    Apply(how, *chunks.back());
  }
  return chunks;
}

void Fetcher::StartDownloads(const Subject& of, const Ranges& ranges, const FetchOptions& how,
                             Downloads& started) {
  for (const ByteRange range : ranges) {
    // Chunks that others started since the caller looked are adopted instead.
    for (ByteRange rest : Adopt(of, range, how)) {
      if (of.object.derivation) {
        StartUnpacking(of, rest, how);
        continue;
      }
      while (!rest.empty()) {
        const auto [part, base] =
            of.object.joining ? of.object.joining->PartAt(rest.begin) : std::pair(ObjectRef(), uint64_t{0});
        const ObjectRef& stored = of.object.joining ? part : of.object;
        ByteRange request = rest.Intersect(
            {rest.begin, RoundUp(rest.begin + 1, std::min(how.request_size, config_.largest_request))});
        if (base + part.size > request.begin) request.end = std::min(request.end, base + part.size);
        rest.begin = request.end;
        const std::vector<std::shared_ptr<Chunk>> chunks = AddChunks(of, request, how);
        started.push_back(Scheduler::NewDownload(stored, {request.begin - base, request.end - base},
                                                 how.priority,
                                                 std::make_shared<Receiver>(*this, stored.key, chunks)));
        for (const std::shared_ptr<Chunk>& chunk : chunks) chunk->download = started.back();
      }
    }
  }
}

void Fetcher::Offer(const ObjectRef& object, std::string_view bytes) {
  const Subject of = SubjectOf(object);
  Downloads downloads;
  Lock lock(of.table.mutex);
  ChunkTable::Coverage coverage = of.table.Cover(of.id, {0, object.size});
  for (const std::shared_ptr<Chunk>& chunk : coverage.chunks) {
    if (auto download = chunk->download.lock()) downloads.push_back(std::move(download));
  }
  const uint64_t saved = of.table.saved;
  lock.unlock();
  for (const auto& download : downloads) scheduler_.Satisfy(download, bytes);
  Ranges missing = std::move(coverage.gaps);
  std::vector<std::shared_ptr<Chunk>> added;
  const auto look = [&] {
    return !(missing = MissingOnDisks(of.id, std::move(missing), Use::kNone)).empty();
  };
  IfMissing(of, saved, look, [&] {
    of.table.mutex.AssertHeld();
    added = AddMissingChunks(of, missing);
  });
  FillChunks(object, added, 0, bytes);
}

std::vector<std::shared_ptr<Chunk>> Fetcher::AddMissingChunks(const Subject& of, const Ranges& ranges) {
  std::vector<std::shared_ptr<Chunk>> added;
  for (const ByteRange range : ranges) {
    for (const ByteRange gap : of.table.Cover(of.id, range).gaps)
      std::ranges::move(AddChunks(of, gap, {}), std::back_inserter(added));
  }
  return added;
}

// `bytes` begin at the object's `offset`, and hold them all.
void Fetcher::FillChunks(const ObjectRef& object, const std::vector<std::shared_ptr<Chunk>>& chunks,
                         uint64_t offset, std::string_view bytes) {
  for (const std::shared_ptr<Chunk>& chunk : chunks) {
    Status status;
    try {
      chunk->buffer = buffers_.Allocate(chunk->range.size());
      bytes.copy(chunk->buffer.get(), chunk->range.size(), chunk->range.begin - offset);
    } catch (const std::bad_alloc&) {
      status = IoError("out of memory");
    }
    OnDownloaded(object.key, chunk, status);
  }
}

void Fetcher::OnDownloaded(const std::string& key, const std::shared_ptr<Chunk>& chunk,
                           const Status& status) {
  ChunkTable& table = TableOf(chunk->object);
  Lock lock(table.mutex);
  const auto waiters = std::exchange(chunk->waiters, {});
  chunk->download.reset();
  if (status.ok()) {
    QueueForSaving(table, chunk);
  } else {
    const Status named = status.Wrap(key + ": ");
    for (const auto& observer : chunk->observers) observer->OnSettled(chunk->range.size(), named);
    table.Remove(*chunk);
  }
  lock.unlock();
  for (const auto& [read, part] : waiters) {
    status.ok() ? read->Add(part.begin, chunk->BytesOf(part), chunk->buffer) : read->Fail(status);
    Fulfil(*read);
  }
  ShedIdleChunks();
}

// What waits for a slow disk must not push out what was read ahead, and so counts only in part.
void Fetcher::ShedIdleChunks() {
  while (buffers_.bytes_in_use() > config_.memory + std::min(write_back_.bytes(), config_.memory) / 2) {
    ChunkTable& table = *std::ranges::min_element(tables_, {}, &ChunkTable::least_loss);
    const Lock lock(table.mutex);
    if (!table.RemoveOneIdle()) return;
  }
}

void Fetcher::Tidy() {
  if (!cache_.IsReopening()) ResumePostponed();
  for (ChunkTable& table : tables_) {
    const Lock lock(table.mutex);
    table.RemoveLongIdle();
  }
  const uint64_t before =
      std::exchange(activity_, reads_ + scheduler_.stats().bytes + buffers_.bytes_in_use());
  if (activity_ == before && !is_trimmed_) ReleaseFreeMemory();
  is_trimmed_ = activity_ == before;
}

// Twice the usual bytes in flight, so that the budget grows while the store's delay is what limits it.
uint64_t Fetcher::read_ahead_budget() const {
  const uint64_t most = config_.memory / 2;
  return config_.spares_memory ? std::clamp(2 * scheduler_.usual_bytes_in_flight(), most / 2, most) : most;
}

FetcherStats Fetcher::stats() const {
  return {reads_, read_bytes_, waits_, Duration(waited_), scheduler_.stats()};
}

}  // namespace feedfs
