// Takes the kernel's requests, and has libfuse dispatch them.
//
// Waking a thread costs more than most requests do, and libfuse's loop wakes one for each. Here a few workers
// take request after request, and leave their reads of the cache to an IoRing, so that they need not sleep
// while there is work. The calling thread looks on. While requests wait, it adds workers, up to one for two
// cores; and while those are held up, as by a slow disk, helpers.
#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "base/io_ring.h"
#include "base/sharded.h"
#include "base/thread_pool.h"
#include "fs/fuse_api.h"

namespace feedfs {

class RequestLoop {
 public:
  explicit RequestLoop(fuse_session* session);

  // Until the session ends. Where there is no IoRing, it runs libfuse's loop, whose threads wait for the
  // disk.
  Status Run();

 private:
  struct alignas(kCacheLine) Worker {
    std::unique_ptr<IoRing> ring;
    Fd poller;
    std::atomic<uint64_t> served = 0;
    std::thread thread;
  };

  Status RunLibrarys();
  Status Equip(Worker& worker) const;
  Status AddWorker(std::unique_ptr<IoRing> ring);
  void AddHelper();
  void Serve(Worker& worker, TimePoint until);
  void Listen(const Worker& worker, TimePoint until);
  void LookOn();
  bool IsIdle() const { return helping_ == 0 && listening_ == workers_.size(); }

  fuse_session* const session_;
  const int device_;
  const size_t most_workers_;
  Fd ending_;  // Events: for all that serve, and for the thread that looks on.
  Fd busy_;
  std::atomic<bool> is_watched_ = false;
  std::atomic<size_t> listening_ = 0;
  std::atomic<int> error_ = 0;
  std::list<Worker> workers_;
  std::atomic<size_t> helping_ = 0;
  ThreadPool helpers_;
};

}  // namespace feedfs
