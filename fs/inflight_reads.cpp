#include "fs/inflight_reads.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "base/thread.h"
#include "fs/dying_process.h"

namespace feedfs {
namespace {

constexpr Duration kWatchInterval = 100ms;
constexpr Duration kRememberFailures = 1s;

}  // namespace

void InflightReads::Start(bool knows_readers) {
  watcher_ = StartThread("feedfs-watch", [this, knows_readers] { Watch(knows_readers); });
}

void InflightReads::Stop() {
  Lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  stop_requested_.notify_one();
  if (watcher_.joinable()) watcher_.join();
}

uint64_t InflightReads::Add(fuse_req_t request, Journal::Receipt receipt) {
  const pid_t reader = fuse_req_ctx(request)->pid;
  Shard& shard = shards_.For(reader);
  const Lock lock(shard.mutex);
  const TimePoint now = shard.readers[reader] = Clock::now();
  const uint64_t ticket = shard.tickets++ * shards_.size() + reader % shards_.size();
  shard.reads.emplace_hint(shard.reads.end(), ticket, Read{request, receipt, now});
  return ticket;
}

std::optional<InflightReads::Read> InflightReads::Take(uint64_t ticket) {
  Shard& shard = shards_.For(ticket);
  const Lock lock(shard.mutex);
  const auto node = shard.reads.extract(ticket);
  return node ? std::optional(node.mapped()) : std::nullopt;
}

void InflightReads::Abandon() {
  for (Shard& shard : shards_) {
    const Lock lock(shard.mutex);
    shard.reads.clear();
  }
}

size_t InflightReads::size() const {
  size_t count = 0;
  for (Shard& shard : shards_) {
    const Lock lock(shard.mutex);
    count += shard.reads.size();
  }
  return count;
}

void InflightReads::Watch(bool knows_readers) {
  Lock lock(mutex_);
  while (!stop_requested_.wait_for(lock, kWatchInterval, [&]() REQUIRES(mutex_) { return stopping_; })) {
    SampleStalls();
    const Unlock unlocked(mutex_);
    if (knows_readers) ReleaseDying();
  }
}

void InflightReads::SampleStalls() {
  const TimePoint now = Clock::now();
  std::set<pid_t> waiting;
  for (Shard& shard : shards_) {
    const Lock lock(shard.mutex);
    for (const auto& [reader, time] : shard.readers) stall_meter_.NoteReader(reader, time);
    shard.readers.clear();
    for (const auto& [ticket, read] : shard.reads) waiting.insert(fuse_req_ctx(read.request)->pid);
  }
  for (const pid_t reader : waiting) stall_meter_.NoteReader(reader, now);
  stall_meter_.Sample(waiting.size(), now);
}

StallReport InflightReads::stalls() const {
  const Lock lock(mutex_);
  Duration longest_wait{};
  for (Shard& shard : shards_) {
    const Lock looking(shard.mutex);
    for (const auto& [reader, time] : shard.readers) stall_meter_.NoteReader(reader, time);
    if (!shard.reads.empty())
      longest_wait = std::max(longest_wait, Clock::now() - shard.reads.begin()->second.since);
  }
  StallReport report = stall_meter_.Report();
  report.longest_wait = longest_wait;
  return report;
}

void InflightReads::ReleaseDying() {
  std::map<pid_t, std::vector<uint64_t>> slow;
  const TimePoint now = Clock::now();
  for (Shard& shard : shards_) {
    const Lock lock(shard.mutex);
    for (const auto& [ticket, read] : shard.reads) {
      if (now - read.since < kWatchInterval) break;
      slow[fuse_req_ctx(read.request)->pid].push_back(ticket);
    }
  }
  for (const auto& [reader, tickets] : slow) {
    // A reader in an unrelated pid namespace has pid 0.
    if (reader == 0 || !IsDying(reader)) continue;
    for (const uint64_t ticket : tickets) {
      // Anyone else who waits for these pages makes a request of their own.
      if (const std::optional<Read> read = Take(ticket)) {
        fuse_reply_err(read->request, EINTR);
        Journal::Remove(read->receipt);
      }
    }
  }
}

void InflightReads::ForgetOldFailures(Shard& shard) {
  while (!shard.failures.empty() && Clock::now() - shard.failures.front().time > kRememberFailures)
    shard.failures.pop_front();
}

void InflightReads::NoteFailure(fuse_req_t request, fuse_ino_t inode, ByteRange range, int error) {
  Shard& shard = shards_.For(fuse_req_ctx(request)->pid);
  const Lock lock(shard.mutex);
  ForgetOldFailures(shard);
  shard.failures.push_back({fuse_req_ctx(request)->pid, inode, range, error, Clock::now()});
}

std::optional<int> InflightReads::RepeatedFailure(fuse_req_t request, fuse_ino_t inode, ByteRange range) {
  if (range.size() > static_cast<uint64_t>(getpagesize())) return std::nullopt;
  Shard& shard = shards_.For(fuse_req_ctx(request)->pid);
  const Lock lock(shard.mutex);
  ForgetOldFailures(shard);
  const auto repeated = std::ranges::find_if(shard.failures, [&](const Failure& failure) {
    return failure.reader == fuse_req_ctx(request)->pid && failure.inode == inode &&
           failure.range.Contains(range);
  });
  if (repeated == shard.failures.end()) return std::nullopt;
  const int error = repeated->error;
  shard.failures.erase(repeated);
  return error;
}

}  // namespace feedfs
