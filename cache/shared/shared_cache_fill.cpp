// Fetching from the origin for the shared cache, and writing back.
#include "base/backoff.h"
#include "cache/shared/shared_read.h"

namespace feedfs {
namespace {

constexpr int kMostWriteAttempts = 3;
// R2 and GCS take one write a second to a key, and a claim is one.
constexpr Duration kBetweenWrites = 1100ms;
constexpr size_t kMostOwnClaims = 4096;

}  // namespace

// A job's read, as if there were no shared cache.
class SharedCache::Bypass : public SinkRelay {
 public:
  Bypass(SharedCache& cache, JobPtr job) : SinkRelay(job->sink), cache_(cache), job_(std::move(job)) {}

  void OnData(std::string_view bytes) override {
    next()->OnData(bytes);
    received_ += bytes.size();
  }
  void OnDone(Status status) override {
    Lock lock(cache_.mutex_);
    cache_.stats_.origin_bytes += received_;
    if (status.ok()) cache_.NoteOriginsReply(sent_at_);
    lock.unlock();
    cache_.End(job_, std::move(status));
  }

 private:
  SharedCache& cache_;
  const JobPtr job_;
  const TimePoint sent_at_ = Clock::now();
  uint64_t received_ = 0;
};

// What a block lacks. The job that started it gets its part as that arrives.
class SharedCache::Download : public ReadSink {
 public:
  Download(SharedCache& cache, JobPtr job, BlockPtr block)
      : cache_(cache), job_(std::move(job)), block_(std::move(block)) {}

  void OnData(std::string_view bytes) override {
    const uint64_t offset = block_->entry.block.begin + block_->bytes.size();
    block_->bytes += bytes;
    const ByteRange wanted = job_->rest.Intersect({offset, offset + bytes.size()});
    if (wanted.empty()) return;
    job_->sink->OnData(bytes.substr(wanted.begin - offset, wanted.size()));
    job_->rest.begin = wanted.end;
  }
  // The caller's retry would begin the block again, and so might never get further.
  void OnDone(Status status) override {
    const bool whole = block_->bytes.size() == block_->entry.block.size();
    if (!whole && status.transient() && block_->bytes.size() > had_) return cache_.Fetch(job_, block_);
    if (const Lock lock(cache_.mutex_); whole) cache_.NoteOriginsReply(sent_at_);
    cache_.OnFetched(job_, block_, whole ? Status() : status);
  }
  bool is_urgent() const override { return job_->sink->is_urgent(); }
  // Once the job has its part, the rest is for others.
  bool is_abandoned() const override { return !job_->rest.empty() && job_->sink->is_abandoned(); }
  void OnRangeIgnored() override { job_->sink->OnRangeIgnored(); }

 private:
  SharedCache& cache_;
  const JobPtr job_;
  const BlockPtr block_;
  const size_t had_ = block_->bytes.size();
  const TimePoint sent_at_ = Clock::now();
};

void SharedCache::NoteOriginsReply(TimePoint asked_at) {
  const Duration took = Clock::now() - asked_at;
  origins_latency_ += (took - origins_latency_) / (origins_latency_ == Duration() ? 1 : 8);
}

void SharedCache::ReadOrigin(const ObjectRef& object, ByteRange range,
                             const std::shared_ptr<ReadSink>& sink) {
  Lock lock(mutex_);
  if (stopping_) return timers_.After({}, [sink] { sink->OnDone(Stopping()); });
  ++sending_;
  lock.unlock();
  origin_.Read(object, range, sink);
  lock.lock();
  if (--sending_ == 0 && stopping_) changed_.notify_all();
}

void SharedCache::FetchUnshared(const JobPtr& job) {
  Lock lock(mutex_);
  ++stats_.misses;
  lock.unlock();
  ReadOrigin(job->object, job->rest, std::make_shared<Bypass>(*this, job));
}

void SharedCache::Fetch(const JobPtr& job, const BlockPtr& block) {
  const ByteRange whole = block->entry.block;
  block->bytes.reserve(whole.size());
  ReadOrigin(job->object, {whole.begin + block->bytes.size(), whole.end},
             std::make_shared<Download>(*this, job, block));
}

bool SharedCache::IsBacklogged(bool urgent) const {
  const uint64_t leeway = urgent ? 2 : 1;
  return pending_bytes_ >= leeway * options_.memory ||
         static_cast<double>(stats_.pending_writes) >= (urgent ? 16 : 2) * most_questions_;
}

void SharedCache::OnFetched(const JobPtr& job, const BlockPtr& block, const Status& status) {
  Lock lock(mutex_);
  stats_.origin_bytes += block->bytes.size();
  if (status.ok()) {
    block->arrived = true;
    ++stats_.misses;
    ++stats_.pending_writes;
  } else {
    Forget(block);
    if (own_claims_.size() == kMostOwnClaims) own_claims_.clear();
    if (block->overwrite && status.code() != Code::kCancelled) own_claims_.insert(block->key);
  }
  // They would otherwise wait out the same fault, one after another.
  const bool all_fail = !status.ok() && status.code() != Code::kCancelled;
  const std::vector<JobPtr> failed = all_fail ? std::exchange(block->joined, {}) : std::vector<JobPtr>();
  lock.unlock();
  for (const JobPtr& joined : failed) End(joined, status);
  if (status.ok()) Write(block, 1);
  Release(block);
  End(job, job->rest.empty() ? Status() : status);
}

void SharedCache::Write(const BlockPtr& block, int attempt) {
  store_->Put(block->key, block->entry.Encode(block->bytes), false, options_.write_timeout,
              [this, block, attempt](const Result<BlobStore::Outcome>& outcome) {
                const Lock guard(mutex_);
                if (outcome.status().code() == Code::kThrottled && attempt == 1)
                  return timers_.After(kBetweenWrites, [this, block] { Write(block, 2); });
                NoteResult(writes_, outcome.status());
                if (outcome.status().transient() && attempt < kMostWriteAttempts && !writes_.is_open())
                  return timers_.After(Backoff(attempt),
                                       [this, block, attempt] { Write(block, attempt + 1); });
                if (outcome.ok() && *outcome == BlobStore::Outcome::kWritten) {
                  ++stats_.written;
                  stats_.written_bytes += block->bytes.size();
                }
                Forget(block);
                if (--stats_.pending_writes == 0) changed_.notify_all();
              });
}

}  // namespace feedfs
