#include "archives/stream_unpacker.h"

#include <algorithm>

#include "archives/codecs/decompressor.h"
#include "base/log.h"

namespace feedfs {
namespace {

constexpr size_t kThreadsForReaders = 64;
constexpr size_t kThreadsForPrefetching = 32;
// Each holds a block of input, besides its decoder.
constexpr uint64_t kMemoryOfRun = 4 * kMiB;
static_assert(kMaxExtentSize == kMiB, "Unpacking::Widen gives whole chunks");
constexpr uint64_t kCheapToRedo = 32 * kMiB;

bool AreOne(const ObjectRef& a, const ObjectRef& b) {
  return a.source == b.source && a.version == b.version && a.key == b.key;
}

ByteRange SpanAt(const ObjectRef& object, uint64_t offset) {
  return UnpackingOf(object).points.SpanAt(offset, object.size);
}

}  // namespace

struct StreamUnpacker::Run {
  Run(Fetcher& fetcher, StreamCount& streams, ObjectRef unpacked, const SeekPoint& from)
      : object(std::move(unpacked)),
        input(fetcher, streams, UnpackingOf(object).packed,
              {UnpackingOf(object).step.offset + from.packed, UnpackingOf(object).step.stored().end},
              {.priority = Priority::kReader, .keep = false}),
        decompressor(UnpackingOf(object).step, input, from),
        position(from.unpacked) {}

  const ObjectRef object;
  ObjectStream input;  // These two are the driving thread's.
  Decompressor decompressor;

  uint64_t position;  // All before it has been supplied.
  uint64_t until = 0;
  std::vector<ByteRange> wants;
  bool resting = false;
  TimePoint rested_at;
  bool gave_way = false;
};

StreamUnpacker::StreamUnpacker(Fetcher& fetcher, Duration timeout) : fetcher_(fetcher), timeout_(timeout) {
  for (size_t depth = 0; depth < Member::kMostSteps; ++depth) {
    pools_.emplace_back("feedfs-unpack", kThreadsForReaders);
    pools_.emplace_back("feedfs-unpack", kThreadsForPrefetching);
  }
}

StreamUnpacker::~StreamUnpacker() = default;

void StreamUnpacker::Stop() {
  stopping_ = true;
  // A run may hand a want to the pool before its own.
  for (auto pool = pools_.rbegin(); pool != pools_.rend(); ++pool) pool->Drain();
}

void StreamUnpacker::Want(const ObjectRef& object, ByteRange range, Priority priority) {
  const auto refuse = [this, object, range](const std::string& cause) {
    fetcher_.Refuse(object, range, IoError(cause));
  };
  const auto serve = [this, object, range, refuse] {
    try {
      Serve(object, range);
    } catch (const std::exception& error) {
      refuse(error.what());
    }
  };
  const size_t for_readers = 2 * DepthOf(UnpackingOf(object).packed);
  std::string cause;
  // A prefetch that gets no thread takes a reader's, since readers may come to wait for it.
  for (const size_t pool : {for_readers + (priority == Priority::kReader ? 0 : 1), for_readers}) {
    try {
      return pools_.at(pool).Submit(serve);
    } catch (const std::system_error& error) {
      cause = error.what();
    }
  }
  fetcher_.Defer([refuse, cause] { refuse(cause); });
}

Status StreamUnpacker::DamageOf(const ObjectRef& object) {
  const Lock lock(mutex_);
  const auto found =
      std::ranges::find_if(damaged_, [&](const auto& damaged) { return AreOne(damaged.first, object); });
  return found == damaged_.end() ? Status() : found->second;
}

void StreamUnpacker::Serve(const ObjectRef& object, ByteRange range) {
  if (const Status damage = DamageOf(object); !damage.ok()) return fetcher_.Refuse(object, range, damage);
  std::shared_ptr<Run> run;
  // A run may pass the beginning between the question and the lock, which is no reason to start another.
  for (uint64_t asked_from = UINT64_MAX;; asked_from = range.begin) {
    range = fetcher_.Awaited(object, range);
    if (range.empty()) return;
    const Lock lock(mutex_);
    const bool passed = std::ranges::any_of(runs_, [&](const std::shared_ptr<Run>& other) {
      return AreOne(other->object, object) && other->position > range.begin;
    });
    if (passed && range.begin != asked_from) continue;
    run = Assign(object, range);
    break;
  }
  if (!run) return;
  for (bool retired = false; !retired;) {
    Status status;
    try {
      status = Drive(*run);
    } catch (const std::exception& error) {
      status = IoError(error.what());
    }
    retired = Retire(*run, status);
  }
}

std::shared_ptr<StreamUnpacker::Run> StreamUnpacker::Assign(const ObjectRef& object, ByteRange range) {
  const uint64_t point = SpanAt(object, range.begin).begin;
  std::shared_ptr<Run> run;
  for (const std::shared_ptr<Run>& other : runs_) {
    const bool serves = AreOne(other->object, object) && other->position <= range.begin &&
                        (other->position >= point || other->until >= range.end);
    if (serves && (!run || other->position > run->position)) run = other;
  }
  const bool driven = run && !run->resting;
  if (!run) {
    run = runs_.emplace_back(
        std::make_shared<Run>(fetcher_, streams_, object, UnpackingOf(object).points.Before(range.begin)));
  }
  run->resting = false;
  run->until = std::max(run->until, range.end);
  run->wants.push_back(range);
  return driven ? nullptr : run;
}

// Returns false if there is no room for its decoder even to wait in.
bool StreamUnpacker::Wake(Run& run, MemoryGate::Lease& lease) {
  const uint64_t memory = run.decompressor.memory();
  if (lease.Resize(memory, false)) return true;
  Lock lock(mutex_);
  if (waking_memory_ + memory > fetcher_.config().decoder_memory) return false;
  waking_memory_ += memory;
  LimitResting();
  lock.unlock();
  lease.Resize(memory);
  lock.lock();
  waking_memory_ -= memory;
  return true;
}

Status StreamUnpacker::Drive(Run& run) {
  const Unpacking& unpacking = UnpackingOf(run.object);
  std::string piece;
  MemoryGate::Lease lease(fetcher_.decoder_memory(), 2 * DepthOf(unpacking.packed));
  run.gave_way = !Wake(run, lease);
  if (run.gave_way) return NoSpaceError("");
  while (!stopping_) {
    Lock lock(mutex_);
    const ByteRange rest{run.position, run.until};
    if (run.wants.empty() || rest.empty()) return {};
    lock.unlock();
    const bool bounded = SpanAt(run.object, rest.end - 1).end - rest.end <= kLongestSpan;
    run.input.Expect(bounded ? std::optional(unpacking.step.offset +
                                             unpacking.points.PackedEnd(rest.end, unpacking.step.length))
                             : std::nullopt);
    // No chunk crosses a multiple of this size.
    piece.resize(std::min(rest.end, RoundUp(rest.begin + 1, kMaxExtentSize)) - rest.begin);
    lease.Resize(run.decompressor.memory());
    FEEDFS_TRY(run.decompressor.Read(piece).status());
    fetcher_.Supply(run.object, rest.begin, piece);
    ReviewWants(run, rest.begin + piece.size());
  }
  return Stopping();
}

// A chunk that was made while its piece was being supplied has been passed, and needs another run.
void StreamUnpacker::ReviewWants(Run& run, uint64_t position) {
  Lock lock(mutex_);
  run.position = position;
  const auto reached = std::partition(run.wants.begin(), run.wants.end(),
                                      [&](ByteRange want) { return want.begin >= position; });
  const std::vector<ByteRange> wants(reached, run.wants.end());
  run.wants.erase(reached, run.wants.end());
  lock.unlock();
  for (const ByteRange want : wants) {
    const ByteRange left = fetcher_.Awaited(run.object, want);
    if (left.empty()) continue;
    lock.lock();
    const bool ahead = left.begin >= position;
    if (ahead) {
      run.wants.push_back(left);
      run.until = std::max(run.until, left.end);
    }
    lock.unlock();
    if (!ahead) Want(run.object, left, Priority::kReader);
  }
}

void StreamUnpacker::LimitResting() {
  runs_.remove_if([&, now = Clock::now()](const std::shared_ptr<Run>& run) {
    return run->resting && now - run->rested_at >= timeout_ &&
           DepthOf(UnpackingOf(run->object).packed) == 0 &&
           run->position - SpanAt(run->object, run->position).begin <= kCheapToRedo;
  });
  uint64_t memory = waking_memory_;
  for (auto run = runs_.end(); run != runs_.begin();) {
    if (!(*--run)->resting) continue;
    const bool latest = memory == 0;
    memory += kMemoryOfRun + (*run)->decompressor.memory();
    if (!latest && memory > fetcher_.config().decoder_memory) run = runs_.erase(run);
  }
}

// Returns false if more has been wanted of it meanwhile.
bool StreamUnpacker::Retire(Run& run, const Status& status) {
  Lock lock(mutex_);
  if (status.ok() && !run.wants.empty()) return false;
  const std::vector<ByteRange> wants = std::exchange(run.wants, {});
  const bool warn = run.gave_way && !std::exchange(has_warned_, true);
  const auto place = std::ranges::find(runs_, &run, &std::shared_ptr<Run>::get);
  run.until = run.position;
  run.rested_at = Clock::now();
  run.resting =
      status.ok() && run.position < run.object.size && SpanAt(run.object, run.position).size() > kLongestSpan;
  if (run.resting) {
    runs_.splice(runs_.end(), runs_, place);
  } else {
    runs_.erase(place);
  }
  run.input.Rest();
  LimitResting();
  // Finding a member's damage again would take all of it again.
  if (status.code() == Code::kBadArchive && UnpackingOf(run.object).step.in_zip)
    damaged_.emplace_back(run.object, status);
  lock.unlock();
  if (warn)
    LogWarning("archives are being unpacked from their start again, for lack of memory; raise --memory");
  for (const ByteRange want : wants)
    run.gave_way ? Want(run.object, want, Priority::kReader) : fetcher_.Refuse(run.object, want, status);
  return true;
}

}  // namespace feedfs
