// The READ requests that have not been answered yet. Each is answered exactly once, by whoever takes it.
//
// While a request is with the daemon, even SIGKILL may not end its reader, and an unmount waits for it too.
// So a thread watches the slow ones, and lets go of those whose reader is dying. Other signals interrupt
// nothing, as on a local disk: an error in a mapped file would be SIGBUS. Nor does any signal to a reader
// that cannot be looked at, since the kernel does not say which signal it is.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <thread>
#include <unordered_map>

#include "base/byte_range.h"
#include "base/clock.h"
#include "base/sharded.h"
#include "fs/fuse_api.h"
#include "fs/journal.h"
#include "fs/stall_meter.h"

namespace feedfs {

// Thread-safe.
class InflightReads {
 public:
  struct Read {
    fuse_req_t request;
    Journal::Receipt receipt;  // To be removed after the answer.
    TimePoint since;
  };

  ~InflightReads() { Stop(); }
  // `knows_readers` means that the requests' process ids are those of this /proc.
  void Start(bool knows_readers);
  void Stop();

  uint64_t Add(fuse_req_t request, Journal::Receipt receipt);
  // None if it has been answered for a dying reader, or abandoned.
  std::optional<Read> Take(uint64_t ticket);
  // Leaves them all to a successor.
  void Abandon();
  size_t size() const;
  StallReport stalls() const;

  // After a read-ahead fails, the kernel asks again for the one page that a reader wants, at once. Without
  // these, that would wait through the same outage a second time.
  void NoteFailure(fuse_req_t request, fuse_ino_t inode, ByteRange range, int error);
  // The errno of the failure that this request repeats. A failure is repeated once, to the same reader.
  std::optional<int> RepeatedFailure(fuse_req_t request, fuse_ino_t inode, ByteRange range);

 private:
  struct Failure {
    pid_t reader;
    fuse_ino_t inode;
    ByteRange range;
    int error;
    TimePoint time;
  };
  // By reader. A ticket leads to its shard too.
  struct alignas(kCacheLine) Shard {
    Mutex mutex;
    std::map<uint64_t, Read> reads GUARDED_BY(mutex);  // By ticket, so oldest first.
    uint64_t tickets GUARDED_BY(mutex) = 0;
    std::unordered_map<pid_t, TimePoint> readers GUARDED_BY(mutex);  // Since the watcher last looked.
    std::deque<Failure> failures GUARDED_BY(mutex);
  };

  void Watch(bool knows_readers);
  void SampleStalls() REQUIRES(mutex_);
  void ReleaseDying();
  static void ForgetOldFailures(Shard& shard) REQUIRES(shard.mutex);

  mutable Sharded<Shard> shards_;
  mutable Mutex mutex_;  // Taken before a shard's. No read takes it.
  Condition stop_requested_;
  mutable StallMeter stall_meter_ GUARDED_BY(mutex_);
  bool stopping_ GUARDED_BY(mutex_) = false;
  std::thread watcher_;
};

}  // namespace feedfs
