// A second tier, in a store that several machines share. It stands in for the origin: a read looks there
// first, and what has to come from the origin is fetched as a whole block and written back.
//
// Machines that want one block at once agree through the store. Each tries to create its key with a short
// claim, which only one can. That one fetches the block and writes it over the claim, while the others look
// again until it is there or their timeout ends. Small files come as packs (packs.h), and so share a claim.
//
// A store with more requests than it can answer in time would look dead, and all would go to the origin. So
// prefetching keeps to a limit on them, which falls while replies are slow.
//
// Whatever goes wrong with the store, the read goes on to the origin. So does a hedge, if it is the store
// that is slow. A store that keeps failing, or is much slower than the origin, is left alone for a while.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <set>

#include "backends/blob_store.h"
#include "base/mutex.h"
#include "base/timers.h"
#include "cache/shared/circuit_breaker.h"
#include "cache/shared/shared_entry.h"

namespace feedfs {

struct SharedCacheOptions {
  uint64_t memory = 64 * kMiB;  // For what is being fetched or written. Prefetching waits beyond it.
  std::string machine;          // Sets apart the entries of objects that are of this machine only.
  Duration slow_reply = 500ms;
  Duration read_timeout = 5s;
  Duration write_timeout = 20s;
  Duration claim_timeout = 15s;  // A third of it while a reader waits.
};

struct SharedCacheStats {
  uint64_t hits = 0;
  uint64_t hit_bytes = 0;
  uint64_t misses = 0;  // Blocks that came from the origin.
  uint64_t origin_bytes = 0;
  uint64_t waits = 0;  // For another machine's download.
  uint64_t damaged = 0;
  uint64_t failures = 0;
  uint64_t written = 0;
  uint64_t written_bytes = 0;
  uint64_t pending_writes = 0;
  std::string problem;  // Why it is not being read or written now, if so.
};

class SharedCache : public ByteSource {
 public:
  // `origin` must outlive it.
  SharedCache(ByteSource& origin, std::unique_ptr<BlobStore> store, SharedCacheOptions options)
      : origin_(origin), store_(std::move(store)), options_(std::move(options)) {}
  ~SharedCache() override { Stop(); }
  // Takes its thread now, so that no read fails for want of it.
  void Start() { timers_.Start(); }

  const std::string& StoreOf(const ObjectRef& object) const override { return origin_.StoreOf(object); }
  // `range` lies within one block.
  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override;
  // Stops the origin too, and finishes the pending writes.
  void Stop() override;

  const std::string& name() const { return store_->name(); }
  // Whether it is not being left alone.
  bool IsReadable() const;
  SharedCacheStats stats() const;

 private:
  struct Job;
  struct Block;
  class Download;
  class Bypass;
  // A request to the store that a job waits for.
  struct Question {
    std::string key;
    TimePoint asked_at;
    bool among_few = false;  // So that it is not this machine's own queue that makes it slow.
  };
  using Asked = std::list<Question>::iterator;
  using JobPtr = std::shared_ptr<Job>;
  using BlockPtr = std::shared_ptr<Block>;

  // The steps of a job. None is called under the mutex.
  void Look(const JobPtr& job);
  void OnLooked(const JobPtr& job, Asked asked, Result<BlobStore::Blob> blob);
  void OnMissing(const JobPtr& job, bool overwrite);
  void AwaitClaim(const JobPtr& job, Duration age);
  void LookLater(const JobPtr& job);
  void AdmitQueued();
  void ReviewQueued();
  void Claim(const JobPtr& job, const BlockPtr& block);
  void Fetch(const JobPtr& job, const BlockPtr& block);
  void FetchUnshared(const JobPtr& job);
  void Deliver(const JobPtr& job, std::string_view bytes);
  void End(const JobPtr& job, Status status);

  void ReadOrigin(const ObjectRef& object, ByteRange range, const std::shared_ptr<ReadSink>& sink);
  void OnFetched(const JobPtr& job, const BlockPtr& block, const Status& status);
  void Release(const BlockPtr& block);
  void Write(const BlockPtr& block, int attempt);

  bool Join(const JobPtr& job) REQUIRES(mutex_);
  void Forget(const BlockPtr& block) REQUIRES(mutex_);
  bool IsCrowded() const REQUIRES(mutex_);
  bool IsStuck() const REQUIRES(mutex_);
  bool MayLook(const Job& job) REQUIRES(mutex_);
  Asked NoteQuestion(const std::string& key) REQUIRES(mutex_);
  // `status`, or a failure if it came too slowly.
  Status NoteAnswer(Asked asked, const Status& status) REQUIRES(mutex_);
  void NoteOriginsReply(TimePoint asked_at) REQUIRES(mutex_);
  void NoteResult(CircuitBreaker& breaker, const Status& status) REQUIRES(mutex_);
  bool IsBacklogged(bool urgent) const REQUIRES(mutex_);

  ByteSource& origin_;
  const std::unique_ptr<BlobStore> store_;
  const SharedCacheOptions options_;

  mutable Mutex mutex_;  // Also guards all of a Block but its bytes.
  Condition changed_;
  std::map<std::string, BlockPtr> blocks_
      GUARDED_BY(mutex_);  // By key: from before the claim until they are written.
  std::set<std::string> own_claims_ GUARDED_BY(mutex_);  // Whose download failed.
  std::list<Question> questions_ GUARDED_BY(mutex_);     // The oldest first.
  double most_questions_ GUARDED_BY(mutex_) = 32;
  std::deque<JobPtr> queued_ GUARDED_BY(mutex_);  // For that limit.
  bool review_due_ GUARDED_BY(mutex_) = false;
  Duration origins_latency_ GUARDED_BY(mutex_){};
  CircuitBreaker reads_ GUARDED_BY(mutex_);
  CircuitBreaker writes_ GUARDED_BY(mutex_);
  bool has_conditions_ GUARDED_BY(mutex_) = true;
  Duration claim_timeout_ GUARDED_BY(mutex_) = options_.claim_timeout;
  uint64_t pending_bytes_ GUARDED_BY(mutex_) = 0;
  size_t jobs_ GUARDED_BY(mutex_) = 0;
  int sending_ GUARDED_BY(mutex_) = 0;  // Threads inside the origin's Read.
  bool stopping_ GUARDED_BY(mutex_) = false;
  SharedCacheStats stats_ GUARDED_BY(mutex_);
  Timers timers_{"feedfs-shared"};  // Last, since its tasks use the rest.
};

}  // namespace feedfs
