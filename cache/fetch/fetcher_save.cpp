// The Fetcher's thread that saves downloaded chunks, in batches, since a write and a commit each would cost
// more than downloading them. A slow disk holds back prefetching, never a reader.
#include <malloc.h>

#include <algorithm>

#include "base/log.h"
#include "cache/fetch/fetcher.h"

namespace feedfs {
namespace {

constexpr uint64_t kEnoughForBatch = 4 * kMiB;
constexpr uint64_t kMaxBatchBytes = 16 * kMiB;
constexpr size_t kMaxBatchChunks = 4096;
constexpr Duration kBatchDelay = 40ms;
constexpr Duration kMaintenanceInterval = 1s;
// What a burst has left spare is given back this often, even by a mount that is never idle.
constexpr Duration kTrimInterval = 30s;

Status NoDiskCache() { return NoSpaceError("there is no disk cache"); }

}  // namespace

void Fetcher::QueueForSaving(const std::shared_ptr<Chunk>& chunk) {
  if (!cache_.get() || saver_stopping_) return Settle(*chunk, NoDiskCache());
  if (chunk->no_store && chunk->observers.empty())
    return Settle(*chunk, NoSpaceError("it is not needed again"));
  if (unsaved_bytes_ > config_.memory && chunk->observers.empty())
    return Settle(*chunk, NoSpaceError("the disk cannot keep up"));
  chunk->state = Chunk::State::kUnsaved;
  chunks_.Review(*chunk);
  unsaved_.push_back(chunk);
  const uint64_t before = std::exchange(unsaved_bytes_, unsaved_bytes_ + chunk->range.size());
  if (before == 0 || (before < kEnoughForBatch && unsaved_bytes_ >= kEnoughForBatch))
    saver_needed_.notify_one();
  scheduler_.HoldPrefetching(unsaved_bytes_ > config_.memory / 4);
}

void Fetcher::Settle(Chunk& chunk, const Status& status) {
  chunk.state = status.ok() ? Chunk::State::kSaved : Chunk::State::kRefused;
  for (const auto& observer : std::exchange(chunk.observers, {}))
    observer->OnSettled(chunk.range.size(), status);
  chunks_.Review(chunk);
}

void Fetcher::RunSaver() {
  TimePoint next_maintenance = Clock::now() + kMaintenanceInterval;
  uint64_t activity = 0;
  bool trimmed = false;
  TimePoint trimmed_at = Clock::now();
  Lock lock(mutex_);
  while (!saver_stopping_ || !unsaved_.empty()) {
    if (saver_needed_.wait_until(lock, next_maintenance,
                                 [&]() REQUIRES(mutex_) { return saver_stopping_ || !unsaved_.empty(); })) {
      saver_needed_.wait_for(lock, kBatchDelay, [&]() REQUIRES(mutex_) {
        return saver_stopping_ || unsaved_bytes_ >= kEnoughForBatch;
      });
      SaveBatch();
    }
    if (Clock::now() < next_maintenance) continue;
    next_maintenance = Clock::now() + kMaintenanceInterval;
    chunks_.RemoveLongIdle();
    lock.unlock();
    cache_.Maintain();
    const uint64_t before =
        std::exchange(activity, reads_ + scheduler_.stats().bytes + buffers_.bytes_in_use());
    if (activity == before ? !trimmed : Clock::now() - trimmed_at > kTrimInterval) {
      trimmed_at = Clock::now();
      buffers_.ReleaseSpare();
      malloc_trim(0);
    }
    trimmed = activity == before;
    lock.lock();
  }
}

Status Fetcher::Save(std::span<const std::shared_ptr<Chunk>> batch, WallTime displace_before,
                     std::vector<bool>& stored) {
  const Unlock unlocked(mutex_);
  std::vector<NewExtent> extents;
  for (const std::shared_ptr<Chunk>& chunk : batch)
    extents.push_back({chunk->object, chunk->range.begin, {chunk->buffer.get(), chunk->range.size()}});
  const std::shared_ptr<DiskCache> disk = cache_.get();
  Status status = disk ? disk->Insert(extents, displace_before, stored) : NoDiskCache();
  if (!status.ok() && status.code() != Code::kCancelled &&
      std::exchange(last_save_failure_, status.cause()) != status.cause())
    LogInfo("some downloads are served without being cached: " + status.message());
  return status;
}

void Fetcher::SaveBatch() {
  if (unsaved_.empty()) return;
  std::vector<std::shared_ptr<Chunk>> batch;
  uint64_t bytes = 0;
  WallTime displace_before = 0;
  while (!unsaved_.empty() && bytes < kMaxBatchBytes && batch.size() < kMaxBatchChunks) {
    const Chunk& chunk = *batch.emplace_back(std::move(unsaved_.front()));
    unsaved_.pop_front();
    bytes += chunk.range.size();
    displace_before = std::max(displace_before, chunk.displace_before);
  }
  std::vector<bool> stored(batch.size());
  const Status status = Save(batch, displace_before, stored);
  for (size_t i = 0; i < batch.size(); ++i) Settle(*batch[i], stored[i] ? Status() : status);
  unsaved_bytes_ -= bytes;
  ++batches_saved_;
  scheduler_.HoldPrefetching(unsaved_bytes_ > config_.memory / 4);
  const Unlock unlocked(mutex_);
  saved_.notify_all();
  batch.clear();
  scheduler_.Pump();
}

void Fetcher::AwaitCurrentSave() {
  Lock lock(mutex_);
  saved_.wait(lock, [&, batches = batches_saved_]() REQUIRES(mutex_) {
    return stopping_ || unsaved_bytes_ == 0 || batches_saved_ != batches;
  });
}

}  // namespace feedfs
