#include "cache/fetch/write_back.h"

#include <algorithm>
#include <system_error>

#include "base/cores.h"
#include "base/log.h"
#include "base/thread.h"

namespace feedfs {
namespace {

constexpr uint64_t kEnoughForBatch = 4 * kMiB;
constexpr uint64_t kMaxBatchBytes = 16 * kMiB;
constexpr size_t kMaxBatchChunks = 4096;
constexpr Duration kBatchDelay = 40ms;
constexpr Duration kMaintenanceInterval = 1s;
// A core can checksum and pack what about this many download.
constexpr size_t kCoresPerWriter = 4;

}  // namespace

// Each disk can have one batch being written while the next is prepared.
WriteBack::WriteBack(CacheDisks& disks, uint64_t memory, Listener listener)
    : disks_(disks),
      memory_(memory),
      listener_(std::move(listener)),
      most_helpers_(Excess(std::max(2 * disks.size(), UsableCores() / kCoresPerWriter), 1)) {}

// With two batches for each writer, more would only take memory.
bool WriteBack::IsBehind() const {
  return bytes_ > std::min(memory_ / 2, 2 * (most_helpers_ + 1) * kMaxBatchBytes);
}

void WriteBack::Start() {
  thread_ = StartThread("feedfs-save", [this] { Run(); });
}

void WriteBack::Stop() {
  Lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  needed_.notify_one();
  if (thread_.joinable()) thread_.join();
  pool_.Drain();
}

Status WriteBack::Add(const std::shared_ptr<Chunk>& chunk, bool insist) {
  if (!disks_.HasAny()) return NoDiskCache();
  if (!insist && bytes_ > memory_) return NoSpaceError("the disk cannot keep up");
  const Lock lock(mutex_);
  if (stopping_) return NoDiskCache();
  queue_.push_back(chunk);
  bytes_ += chunk->range.size();
  const uint64_t before = std::exchange(queued_bytes_, queued_bytes_ + chunk->range.size());
  if (before == 0 || (before < kEnoughForBatch && queued_bytes_ >= kEnoughForBatch)) needed_.notify_one();
  try {
    if (queued_bytes_ > (helpers_ + 1) * kMaxBatchBytes && helpers_ < most_helpers_) {
      pool_.Submit([this] { Help(); });
      ++helpers_;
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the first writer does it all.
  }
  return {};
}

void WriteBack::Run() {
  TimePoint next_maintenance = Clock::now() + kMaintenanceInterval;
  Lock lock(mutex_);
  while (!stopping_ || !queue_.empty()) {
    if (needed_.wait_until(lock, next_maintenance,
                           [&]() REQUIRES(mutex_) { return stopping_ || !queue_.empty(); })) {
      needed_.wait_for(lock, kBatchDelay,
                       [&]() REQUIRES(mutex_) { return stopping_ || queued_bytes_ >= kEnoughForBatch; });
      SaveBatch();
    }
    if (Clock::now() < next_maintenance) continue;
    next_maintenance = Clock::now() + kMaintenanceInterval;
    const Unlock unlocked(mutex_);
    disks_.Maintain();
    listener_.each_second();
  }
}

void WriteBack::Help() {
  const Lock lock(mutex_);
  while (queued_bytes_ >= kEnoughForBatch) SaveBatch();
  --helpers_;
}

void WriteBack::SaveBatch() {
  if (queue_.empty()) return;
  std::vector<std::shared_ptr<Chunk>> batch;
  uint64_t bytes = 0;
  for (; !queue_.empty() && bytes < kMaxBatchBytes && batch.size() < kMaxBatchChunks; queue_.pop_front())
    bytes += batch.emplace_back(std::move(queue_.front()))->range.size();
  queued_bytes_ -= bytes;
  const auto number = unfinished_.insert(batches_++).first;
  {
    const Unlock unlocked(mutex_);
    Save(batch);
    batch.clear();
    bytes_ -= bytes;
    listener_.on_batch();
  }
  unfinished_.erase(number);
  saved_.notify_all();
}

void WriteBack::Save(std::span<const std::shared_ptr<Chunk>> batch) {
  std::vector<NewExtent> extents;
  WallTime displace_before = 0;
  for (const std::shared_ptr<Chunk>& chunk : batch) {
    extents.push_back({chunk->object, chunk->range.begin, {chunk->buffer.get(), chunk->range.size()}});
    displace_before = std::max<WallTime>(displace_before, chunk->displace_before);
  }
  std::vector<bool> stored;
  const Status status = disks_.Insert(extents, displace_before, stored);
  for (size_t i = 0; i < batch.size(); ++i) listener_.on_settled(*batch[i], stored[i] ? Status() : status);
  if (status.ok() || status.code() == Code::kCancelled) return;
  const Lock lock(mutex_);
  if (std::exchange(last_failure_, status.cause()) != status.cause())
    LogInfo("some downloads are served without being cached: " + status.message());
}

void WriteBack::AwaitCurrent() {
  Lock lock(mutex_);
  saved_.wait(lock, [&, next = batches_]()
                        REQUIRES(mutex_) { return unfinished_.empty() || *unfinished_.begin() >= next; });
}

void WriteBack::AwaitProgress() {
  Lock lock(mutex_);
  saved_.wait_for(lock, kBatchDelay);
}

}  // namespace feedfs
