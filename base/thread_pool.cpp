#include "base/thread_pool.h"

#include <algorithm>
#include <utility>

#include "base/thread.h"

namespace feedfs {

ThreadPool::~ThreadPool() {
  Drain();
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  if (ended_.joinable()) ended_.join();
}

void ThreadPool::Submit(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (unfinished_ >= threads_.size() && threads_.size() < max_threads_) {
    std::list<std::thread> fresh(1);
    fresh.front() = StartThread(name_, [this, self = fresh.begin()] { Work(self); });
    threads_.splice(threads_.end(), fresh);
  }
  queue_.push_back(std::move(task));
  peak_ = std::max(peak_, ++unfinished_);
  has_work_.notify_one();
}

void ThreadPool::Drain() {
  std::unique_lock lock(mutex_);
  drained_.wait(lock, [&] { return unfinished_ == 0; });
}

// Threads take turns, so under a trickle of tasks none is idle for long. What counts is how many were needed.
bool ThreadPool::HasSpareThread() {
  if (const TimePoint now = Clock::now(); now >= period_end_) {
    earlier_peak_ = std::exchange(peak_, unfinished_);
    period_end_ = now + patience_;
  }
  return threads_.size() > std::max(peak_, earlier_peak_);
}

void ThreadPool::Work(std::list<std::thread>::iterator self) {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (queue_.empty() && HasSpareThread()) {
      std::thread earlier = std::exchange(ended_, std::move(*self));
      threads_.erase(self);
      lock.unlock();
      if (earlier.joinable()) earlier.join();
      return;
    }
    if (queue_.empty()) {
      has_work_.wait_until(lock, TimePoint(period_end_));
      continue;
    }
    std::function<void()> task = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    if (--unfinished_ == 0) drained_.notify_all();
  }
}

}  // namespace feedfs
