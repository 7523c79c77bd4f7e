// Takes the kernel's requests, and has libfuse dispatch them.
//
// Waking a thread costs more than most requests do, and libfuse's loop wakes one for each. Here a few workers
// take request after request, and leave their reads of the cache to an IoRing, so that they need not sleep
// while there is work. The calling thread looks on. While requests wait, it adds workers, up to one for two
// cores; and while those are held up, as by a slow disk, helpers. Where there is no IoRing, workers wait for
// the disk, so there may be many.
#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "base/io_ring.h"
#include "base/sharded.h"
#include "base/thread_pool.h"
#include "fs/connection.h"

namespace feedfs {

// Its calls are for one thread.
class RequestLoop {
 public:
  // Each needs a desk of the journal.
  static size_t MostThreads();

  RequestLoop(fuse_session* session, Journal& journal, bool takes_writes);
  // Waits for the requests that its threads have taken, though not for reads that wait for a download.
  ~RequestLoop();

  Status Start();
  // For a fifth of a second, or until `alarm` can be read. Returns false once the session has ended, by a
  // signal or by the kernel.
  bool LookOn(int alarm);
  // Whether a thread is still at the request that it had at the last call, and will not get on.
  bool IsStuck();
  // Why the session has ended.
  Status status() const;

 private:
  struct alignas(kCacheLine) Seat {
    std::span<char> desk;
    std::atomic<bool> is_taken = false;
    std::atomic<uint64_t> steps = 0;  // Two for each request, so it is odd during one.
    std::atomic<pid_t> thread = 0;
    bool is_mapped = false;
    uint64_t steps_seen = 0;
    TimePoint seen_since;
  };
  struct Worker {
    std::unique_ptr<IoRing> ring;
    Fd poller;
    Seat* seat = nullptr;
    std::thread thread;
  };

  Seat* TakeSeat();
  Status Equip(Worker& worker) const;
  Status AddWorker(std::unique_ptr<IoRing> ring);
  void AddHelper();
  // Gives the seat up once `job` has run on another thread. False if there is none for it.
  bool Help(Seat& seat, std::function<void()> job);
  void Answer(Seat& seat, std::span<char> request, bool is_repeated);
  void Serve(Worker& worker, TimePoint until);
  void Listen(const Worker& worker, TimePoint until);
  void MatchThreadsToLoad(uint64_t newly_served);
  bool IsIdle() const { return helping_ == 0 && listening_ == workers_.size(); }

  fuse_session* const session_;
  const int device_;
  const bool takes_writes_;
  std::vector<Seat> seats_;
  bool has_rings_ = false;
  Fd ending_;  // Events: for all that serve, and for the thread that looks on.
  Fd busy_;
  std::atomic<bool> is_ending_ = false;
  std::atomic<bool> is_watched_ = false;
  std::atomic<size_t> listening_ = 0;
  std::atomic<int> error_ = 0;
  uint64_t served_ = 0;
  std::list<Worker> workers_;
  std::atomic<size_t> helping_ = 0;
  ThreadPool helpers_;
};

}  // namespace feedfs
