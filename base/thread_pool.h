// Runs blocking tasks, first come first served, on threads that come and go as they are needed.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <thread>

#include "base/clock.h"
#include "base/mutex.h"

namespace feedfs {

class ThreadPool {
 public:
  // The threads that a burst has left over end after one to two times `timeout`.
  ThreadPool(const char* name, size_t max_threads, Duration timeout = 15s)
      : name_(name), max_threads_(max_threads), timeout_(timeout) {}
  // Finishes every task, including those that tasks submit.
  ~ThreadPool();

  // May be called from any thread, and from a task. If no more threads can be started, the pool goes on with
  // those that it has. With none it throws, and the task never runs.
  void Submit(std::function<void()> task) { Enqueue(std::move(task), false); }
  // For a caller that cannot fail, such as a callback: a pool with no thread borrows the one that the process
  // holds in reserve. All pools share that, so `task` must not wait for another task.
  void Post(std::function<void()> task) { Enqueue(std::move(task), true); }
  // Starts that thread, before others can take its place. A pool's first thread does so too.
  static void StartReserve() { Reserve().KeepOneThread(); }
  // Starts a thread now and keeps it, so that Submit never throws for want of one.
  void KeepOneThread();
  // Blocks until no task is queued or running.
  void Drain();

 private:
  static ThreadPool& Reserve();
  void Enqueue(std::function<void()> task, bool may_borrow);
  void AddThread() REQUIRES(mutex_);
  void Work(std::list<std::thread>::iterator self);
  bool HasSpareThread() REQUIRES(mutex_);

  const char* const name_;
  const size_t max_threads_;
  const Duration timeout_;
  Mutex mutex_;
  Condition has_work_;
  Condition drained_;
  std::deque<std::function<void()>> queue_ GUARDED_BY(mutex_);
  std::list<std::thread> threads_ GUARDED_BY(mutex_);
  std::thread ended_ GUARDED_BY(mutex_);  // The last to end, which the next one joins.
  size_t min_threads_ GUARDED_BY(mutex_) = 0;
  size_t unfinished_ GUARDED_BY(mutex_) = 0;
  size_t peak_ GUARDED_BY(mutex_) = 0;  // Of unfinished_, in this period and in the one before.
  size_t earlier_peak_ GUARDED_BY(mutex_) = 0;
  TimePoint period_end_ GUARDED_BY(mutex_) = Clock::now() + timeout_;
  bool stopping_ GUARDED_BY(mutex_) = false;
};

}  // namespace feedfs
