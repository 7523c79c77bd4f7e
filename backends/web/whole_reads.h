// Ranges of objects whose servers send only the whole. One download into the spool serves all reads of an
// object, each as soon as its bytes are there; or, if the version is a hash, once that has been checked.
#pragma once

#include <functional>
#include <map>

#include "backends/net/transport.h"
#include "backends/web/spool.h"
#include "base/mutex.h"

namespace feedfs {

// Under which the spool keeps an object.
std::string SpoolId(const ObjectRef& object);

// Thread-safe.
class WholeReads {
 public:
  // Sends a GET of the whole object.
  using Sender = std::function<void(std::unique_ptr<ReplyHandler>)>;

  explicit WholeReads(Spool& spool) : spool_(spool) {}

  // As ByteSource's.
  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink, const Sender& send);
  // Waits for the sinks, once the transport has been stopped.
  void Drain() { pool_.Drain(); }

 private:
  struct Waiter {
    ByteRange range;
    std::shared_ptr<ReadSink> sink;
  };
  struct Download {
    const ObjectRef object;
    const std::shared_ptr<Spool::Copy> copy;
    std::vector<Waiter> waiters;
    uint64_t furthest = 0;  // That has been asked for.
    TimePoint asked_at;
  };
  class Receiver;

  void Serve(const ObjectRef& object, std::shared_ptr<Spool::Copy> copy, Waiter waiter);
  // Serves those that can be. Returns whether the rest of the object is still worth having.
  bool OnProgress(Download& download);
  void Finish(Download& download, Status status);

  Spool& spool_;
  Mutex mutex_;  // Also guards what is not constant in a Download.
  std::map<std::string, std::shared_ptr<Download>> downloads_ GUARDED_BY(mutex_);
  ThreadPool pool_{"feedfs-spool", 4};
};

}  // namespace feedfs
