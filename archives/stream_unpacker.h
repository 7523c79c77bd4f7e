// Unpacks the parts of compressed streams that the Fetcher awaits.
//
// A run is one decoder on its way through a stream, from the seek point before what is wanted. It supplies
// all that it passes, so the unpacked bytes are cached, and the packed ones need not be. A want joins a run
// that will come to it sooner than a new one would. Where seek points are far apart or there are none, a run
// that has finished is kept for a while, since its state is the only way on.
#pragma once

#include <deque>
#include <list>

#include "archives/object_stream.h"
#include "base/mutex.h"
#include "catalog/location.h"

namespace feedfs {

class StreamUnpacker : public Unpacker {
 public:
  // It is to be given to `fetcher`. A decoder that is cheap to bring back to its place rests for `timeout`.
  explicit StreamUnpacker(Fetcher& fetcher, Duration timeout = 30s);
  ~StreamUnpacker() override;
  // Takes a thread now, so that reading an archive that is not nested never fails for want of one.
  void Start() { pools_.front().KeepOneThread(); }

  void Want(const ObjectRef& object, ByteRange range, Priority priority) override;
  void Stop() override;

 private:
  struct Run;

  Status DamageOf(const ObjectRef& object);
  void Serve(const ObjectRef& object, ByteRange range);
  // Returns the run that the caller is to drive, if any.
  std::shared_ptr<Run> Assign(const ObjectRef& object, ByteRange range) REQUIRES(mutex_);
  void LimitResting() REQUIRES(mutex_);
  bool Wake(Run& run, MemoryGate::Lease& lease);
  Status Drive(Run& run);
  void ReviewWants(Run& run, uint64_t position);
  bool Retire(Run& run, const Status& status);

  Fetcher& fetcher_;
  const Duration timeout_;
  StreamCount streams_ = 0;
  std::atomic<bool> stopping_ = false;

  Mutex mutex_;  // No call to the Fetcher holds it.
  std::list<std::shared_ptr<Run>> runs_
      GUARDED_BY(mutex_);  // Those that rest are in the order that they finished.
  std::vector<std::pair<ObjectRef, Status>> damaged_ GUARDED_BY(mutex_);
  uint64_t waking_memory_ GUARDED_BY(mutex_) = 0;  // Of runs that have rested, and wait for their turn.
  bool has_warned_ GUARDED_BY(mutex_) = false;

  // A run blocks on the stream that its own is packed in, so each depth has its own threads; and readers
  // have theirs.
  std::deque<ThreadPool> pools_;
};

}  // namespace feedfs
