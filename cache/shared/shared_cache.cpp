// Looking in the shared cache, and claiming. Fetching and writing back are in shared_cache_fill.cpp.

#include "base/log.h"
#include "cache/shared/shared_read.h"

namespace feedfs {
namespace {

constexpr Duration kFirstPause = 25ms;
constexpr int kMostDoublings = 4;
constexpr Duration kShortestClaimTimeout = 150ms;
constexpr size_t kFewQuestions = 8;
constexpr double kLowestQuestionLimit = 16;
constexpr Duration kQueueReviewInterval = 100ms;
constexpr int kSlowBesideOrigin = 4;

}  // namespace

void SharedCache::Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) {
  Lock lock(mutex_);
  ++jobs_;
  lock.unlock();
  const std::string store = StoreOf(object) + (origin_.IsOfThisMachine(object) ? options_.machine : "");
  const SharedEntry entry = SharedEntry::At(IdentifyObject(store, object), object.size, range.begin);
  // A read is cut at its block's end. A caller that asked for more sees a download that ended early.
  Look(std::make_shared<Job>(Job{object, entry, entry.Key(), std::move(sink), range.Intersect(entry.block)}));
}

void SharedCache::Deliver(const JobPtr& job, std::string_view bytes) {
  job->sink->OnData(bytes);
  End(job, {});
}

void SharedCache::End(const JobPtr& job, Status status) {
  job->sink->OnDone(std::move(status));
  const Lock lock(mutex_);
  if (--jobs_ == 0) changed_.notify_all();
}

// A hedge is sent because the block is slow, and so does not wait for it.
bool SharedCache::Join(const JobPtr& job) {
  const auto found = blocks_.find(job->key);
  if (found == blocks_.end() || (job->sink->is_hedge() && !found->second->arrived)) return false;
  found->second->joined.push_back(job);
  if (found->second->arrived) timers_.After({}, [this, block = found->second] { Release(block); });
  return true;
}

bool SharedCache::IsCrowded() const {
  return static_cast<double>(questions_.size()) >= most_questions_ && !reads_.is_open() && !stopping_ &&
         !IsStuck();
}

// The store's own deadline does not cover a wait for credentials.
bool SharedCache::IsStuck() const {
  return !questions_.empty() && Clock::now() - questions_.front().asked_at > 2 * options_.read_timeout;
}

// Retries the queued jobs: a reader may now wait for one, or the store may have stopped answering.
void SharedCache::ReviewQueued() {
  Lock lock(mutex_);
  review_due_ = false;
  const std::deque<JobPtr> jobs = std::exchange(queued_, {});
  lock.unlock();
  for (const JobPtr& job : jobs) Look(job);
}

void SharedCache::AdmitQueued() {
  for (Lock lock(mutex_); !queued_.empty() && !IsCrowded(); lock.lock()) {
    const JobPtr job = std::move(queued_.front());
    queued_.pop_front();
    lock.unlock();
    Look(job);
  }
}

bool SharedCache::MayLook(const Job& job) {
  const TimePoint now = Clock::now();
  if (IsStuck()) {
    NoteResult(reads_, UnreachableError("no answer; check its credentials"));
    return false;
  }
  const auto holds_it_up = [&](const Question& question) {
    return question.key == job.key && now - question.asked_at > options_.slow_reply;
  };
  return !(job.sink->is_hedge() && std::ranges::any_of(questions_, holds_it_up)) && reads_.Allows(now);
}

SharedCache::Asked SharedCache::NoteQuestion(const std::string& key) {
  return questions_.insert(questions_.end(), {key, Clock::now(), questions_.size() < kFewQuestions});
}

Status SharedCache::NoteAnswer(Asked asked, const Status& status) {
  const Duration took = Clock::now() - asked->asked_at;
  // Nothing more can be done for a store that is this slow at the lowest limit.
  const bool on_its_own = (asked->among_few && questions_.size() <= kFewQuestions) ||
                          (most_questions_ <= kLowestQuestionLimit && took > 4 * options_.slow_reply);
  const bool slow = on_its_own && took > std::max(options_.slow_reply, kSlowBesideOrigin * origins_latency_);
  questions_.erase(asked);
  // The limit on lookups in flight doubles in a round trip of prompt answers, and halves in one of slow ones.
  const bool prompt = status.ok() && took < options_.slow_reply / 2;
  if (!prompt) most_questions_ = std::max(most_questions_ - 0.5, kLowestQuestionLimit);
  if (prompt && most_questions_ < 2 * static_cast<double>(questions_.size() + 1)) ++most_questions_;
  if (!queued_.empty()) timers_.After({}, [this] { AdmitQueued(); });
  return status.ok() && slow ? UnavailableError("it is much slower than the origin") : status;
}

void SharedCache::Look(const JobPtr& job) {
  const bool abandoned = job->sink->is_abandoned();
  const bool urgent = job->sink->is_urgent();
  Lock lock(mutex_);
  if (stopping_ || abandoned) return timers_.After({}, [this, job] { End(job, Stopping()); });
  if (Join(job)) return;
  if (!urgent && !job->sink->is_hedge() && IsCrowded()) {
    if (!std::exchange(review_due_, true)) timers_.After(kQueueReviewInterval, [this] { ReviewQueued(); });
    return queued_.push_back(job);
  }
  const bool usable = MayLook(*job);
  const bool ours = blocks_.contains(job->key) || own_claims_.contains(job->key);
  const auto asked = usable && !ours ? NoteQuestion(job->key) : Asked();
  lock.unlock();
  if (!usable) return FetchUnshared(job);
  if (ours) return OnMissing(job, true);
  ++job->looks;
  store_->Get(job->key, job->entry.Holding(job->rest), options_.read_timeout,
              [this, job, asked](Result<BlobStore::Blob> blob) { OnLooked(job, asked, std::move(blob)); });
}

void SharedCache::OnLooked(const JobPtr& job, Asked asked, Result<BlobStore::Blob> blob) {
  const bool missing = blob.status().code() == Code::kNotFound;
  const std::optional<std::string> bytes =
      blob.ok() ? job->entry.Decode(job->rest, blob->bytes) : std::nullopt;
  // A claim ends before any range but the first.
  const bool claimed =
      blob.ok() && (blob->bytes == SharedEntry::kClaim ||
                    (blob->bytes.empty() && job->entry.Holding(job->rest).value_or(ByteRange()).begin > 0));
  Lock lock(mutex_);
  // The first may only have found the region, or met a closed connection.
  if (blob.status().transient() && job->looks == 1 && !reads_.is_open() &&
      Clock::now() - asked->asked_at < options_.read_timeout / 2) {
    (void)NoteAnswer(asked, blob.status());
    return LookLater(job);
  }
  NoteResult(reads_, NoteAnswer(asked, missing ? Status() : blob.status()));
  if (bytes) {
    ++stats_.hits;
    stats_.hit_bytes += bytes->size();
    if (job->claim_seen_at) claim_timeout_ = options_.claim_timeout;
  } else if (blob.ok() && !claimed && stats_.damaged++ == 0) {
    LogWarning("{}/{} is damaged, and is fetched again; 'feedfs status' counts any more", name(), job->key);
  }
  lock.unlock();
  if (bytes) return Deliver(job, *bytes);
  if (claimed) return AwaitClaim(job, blob->age);
  blob.ok() || missing ? OnMissing(job, !missing) : FetchUnshared(job);
}

void SharedCache::AwaitClaim(const JobPtr& job, Duration age) {
  const int hurry = job->sink->is_urgent() ? 3 : 1;
  const TimePoint now = Clock::now();
  Lock lock(mutex_);
  if (!job->claim_seen_at) {
    job->claim_seen_at = now;
    ++stats_.waits;
  }
  const bool in_vain = now - *job->claim_seen_at > claim_timeout_ / hurry;
  // A dead machine leaves many claims, so wait less for the next.
  if (in_vain) claim_timeout_ = std::max(kShortestClaimTimeout, claim_timeout_ / 2);
  lock.unlock();
  in_vain || age > options_.claim_timeout ? OnMissing(job, true) : LookLater(job);
}

void SharedCache::LookLater(const JobPtr& job) {
  timers_.After(kFirstPause * (1 << std::clamp(job->looks - 1, 0, kMostDoublings)),
                [this, job] { Look(job); });
}

void SharedCache::OnMissing(const JobPtr& job, bool overwrite) {
  const bool urgent = job->sink->is_urgent();
  Lock lock(mutex_);
  if (Join(job)) return;
  const bool must_wait = !urgent && !writes_.is_open() && IsBacklogged(false);
  if (must_wait || IsBacklogged(true) || !writes_.Allows(Clock::now())) {
    lock.unlock();
    return must_wait ? LookLater(job) : FetchUnshared(job);
  }
  own_claims_.erase(job->key);
  const auto block = std::make_shared<Block>(Block{job->entry, job->key, overwrite});
  blocks_.emplace(job->key, block);
  pending_bytes_ += block->entry.block.size();
  const bool claims = !overwrite && has_conditions_;
  lock.unlock();
  claims ? Claim(job, block) : Fetch(job, block);
}

void SharedCache::Claim(const JobPtr& job, const BlockPtr& block) {
  Lock asking(mutex_);
  const auto asked = NoteQuestion(block->key);
  asking.unlock();
  store_->Put(block->key, std::string(SharedEntry::kClaim), true, options_.read_timeout,
              [this, job, block, asked](const Result<BlobStore::Outcome>& outcome) {
                const bool lost = outcome.ok() && *outcome == BlobStore::Outcome::kExists;
                Lock lock(mutex_);
                // A claim is tiny, so its success does not show that writes work.
                if (const Status answer = NoteAnswer(asked, outcome.status()); !answer.ok())
                  NoteResult(writes_, answer);
                if (outcome.ok() && *outcome == BlobStore::Outcome::kUnsupported &&
                    std::exchange(has_conditions_, false))
                  LogWarning(name() +
                             " cannot write only if a key is new, so machines that want the same bytes at "
                             "once will each download them");
                block->overwrite = !lost;
                if (lost) Forget(block);
                lock.unlock();
                if (!lost) return Fetch(job, block);
                AwaitClaim(job, {});
                Release(block);
              });
}

// Its joined jobs get their bytes, or else start again.
void SharedCache::Release(const BlockPtr& block) {
  Lock lock(mutex_);
  const std::vector<JobPtr> jobs = std::exchange(block->joined, {});
  const bool arrived = block->arrived;
  lock.unlock();
  for (const JobPtr& job : jobs)
    arrived ? Deliver(job, std::string_view(block->bytes)
                               .substr(job->rest.begin - block->entry.block.begin, job->rest.size()))
            : Look(job);
}

void SharedCache::Forget(const BlockPtr& block) {
  pending_bytes_ -= block->entry.block.size();
  if (const auto found = blocks_.find(block->key); found != blocks_.end() && found->second == block)
    blocks_.erase(found);
}

void SharedCache::NoteResult(CircuitBreaker& breaker, const Status& status) {
  const char* what = &breaker == &reads_ ? "read" : "written";
  if (status.ok() && breaker.NoteSuccess()) LogInfo("the shared cache can be {} again", what);
  if (status.ok() || status.code() == Code::kCancelled) return;
  ++stats_.failures;
  if (breaker.NoteFailure(fmt::format("it cannot be {}: {}", what, status.message()), Clock::now()))
    LogWarning("going on without the shared cache {} for now, since {}", name(), breaker.problem());
}

void SharedCache::Stop() {
  Lock lock(mutex_);
  if (std::exchange(stopping_, true)) return;
  changed_.wait(lock, [&]() REQUIRES(mutex_) { return sending_ == 0; });
  lock.unlock();
  origin_.Stop();
  lock.lock();
  // Waits while writes progress.
  for (uint64_t before = UINT64_MAX;
       stats_.pending_writes > 0 && std::exchange(before, stats_.written) != stats_.written;)
    changed_.wait_for(lock, options_.write_timeout,
                      [&]() REQUIRES(mutex_) { return stats_.pending_writes == 0; });
  if (stats_.pending_writes > 0)
    LogWarning("gave up {} to the shared cache", FormatCount(stats_.pending_writes, "write"));
  lock.unlock();
  store_->Stop();
  lock.lock();
  changed_.wait(lock, [&]() REQUIRES(mutex_) { return jobs_ == 0 && stats_.pending_writes == 0; });
}

bool SharedCache::IsReadable() const {
  const Lock lock(mutex_);
  return !reads_.is_open();
}

SharedCacheStats SharedCache::stats() const {
  const Lock lock(mutex_);
  SharedCacheStats stats = stats_;
  stats.problem = (reads_.is_open() ? reads_ : writes_).problem();
  return stats;
}

}  // namespace feedfs
