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

void InflightReads::Start() {
  watcher_ = StartThread("feedfs-watch", [this] { Watch(); });
}

void InflightReads::Stop() {
  Lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  stop_requested_.notify_one();
  if (watcher_.joinable()) watcher_.join();
}

uint64_t InflightReads::Add(fuse_req_t request) {
  const Lock lock(mutex_);
  const TimePoint now = Clock::now();
  stall_meter_.NoteReader(fuse_req_ctx(request)->pid, now);
  reads_.emplace_hint(reads_.end(), next_ticket_, Read{request, now});
  return next_ticket_++;
}

fuse_req_t InflightReads::Take(uint64_t ticket) {
  const Lock lock(mutex_);
  const auto node = reads_.extract(ticket);
  return node ? node.mapped().request : nullptr;
}

size_t InflightReads::size() const {
  const Lock lock(mutex_);
  return reads_.size();
}

void InflightReads::Watch() {
  Lock lock(mutex_);
  while (!stop_requested_.wait_for(lock, kWatchInterval, [&]() REQUIRES(mutex_) { return stopping_; })) {
    SampleStalls();
    ReleaseDying();
  }
}

void InflightReads::SampleStalls() {
  const TimePoint now = Clock::now();
  std::set<pid_t> waiting;
  for (const auto& [ticket, read] : reads_) waiting.insert(fuse_req_ctx(read.request)->pid);
  for (const pid_t reader : waiting) stall_meter_.NoteReader(reader, now);
  stall_meter_.Sample(waiting.size(), now);
}

StallReport InflightReads::stalls() const {
  const Lock lock(mutex_);
  StallReport report = stall_meter_.Report();
  if (!reads_.empty()) report.longest_wait = Clock::now() - reads_.begin()->second.since;
  return report;
}

void InflightReads::ReleaseDying() {
  std::map<pid_t, std::vector<uint64_t>> slow;
  const TimePoint now = Clock::now();
  for (const auto& [ticket, read] : reads_) {
    if (now - read.since < kWatchInterval) break;
    // A reader in an unrelated pid namespace has pid 0, and then any signal has to count.
    const pid_t reader = fuse_req_ctx(read.request)->pid;
    if (reader != 0 || fuse_req_interrupted(read.request) != 0) slow[reader].push_back(ticket);
  }
  const Unlock unlocked(mutex_);
  for (const auto& [reader, tickets] : slow) {
    if (reader != 0 && !IsDying(reader)) continue;
    for (const uint64_t ticket : tickets) {
      // Anyone else who waits for these pages makes a request of their own.
      if (fuse_req_t request = Take(ticket)) fuse_reply_err(request, EINTR);
    }
  }
}

void InflightReads::ForgetOldFailures() {
  while (!failures_.empty() && Clock::now() - failures_.front().time > kRememberFailures)
    failures_.pop_front();
}

void InflightReads::NoteFailure(fuse_req_t request, fuse_ino_t inode, ByteRange range, int error) {
  const Lock lock(mutex_);
  ForgetOldFailures();
  failures_.push_back({fuse_req_ctx(request)->pid, inode, range, error, Clock::now()});
}

std::optional<int> InflightReads::RepeatedFailure(fuse_req_t request, fuse_ino_t inode, ByteRange range) {
  if (range.size() > static_cast<uint64_t>(getpagesize())) return std::nullopt;
  const Lock lock(mutex_);
  ForgetOldFailures();
  const auto repeated = std::ranges::find_if(failures_, [&](const Failure& failure) {
    return failure.reader == fuse_req_ctx(request)->pid && failure.inode == inode &&
           failure.range.Contains(range);
  });
  if (repeated == failures_.end()) return std::nullopt;
  const int error = repeated->error;
  failures_.erase(repeated);
  return error;
}

}  // namespace feedfs
