#include "base/thread_pool.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/thread.h"

namespace feedfs {

ThreadPool::~ThreadPool() {
  Drain();
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  if (ended_.joinable()) ended_.join();
}

// It is never ended, since pools may need it until the process exits.
ThreadPool& ThreadPool::Reserve() {
  static auto* const reserve = new ThreadPool("feedfs-reserve", 1);
  return *reserve;
}

void ThreadPool::AddThread() {
  if (this != &Reserve()) StartReserve();
  std::list<std::thread> fresh(1);
  fresh.front() = StartThread(name_, [this, self = fresh.begin()] { Work(self); });
  threads_.splice(threads_.end(), fresh);
}

void ThreadPool::KeepOneThread() {
  const Lock lock(mutex_);
  if (threads_.empty()) AddThread();
  min_threads_ = 1;
}

void ThreadPool::Enqueue(std::function<void()> task, bool may_borrow) {
  const Lock lock(mutex_);
  try {
    if (unfinished_ >= threads_.size() && threads_.size() < max_threads_) AddThread();
  } catch (const std::system_error&) {
    if (threads_.empty() && !may_borrow) throw;
  }
  if (threads_.empty()) {
    Reserve().Submit([this, task = std::move(task)]() mutable {
      std::exchange(task, nullptr)();
      const Lock finishing(mutex_);
      if (--unfinished_ == 0) drained_.notify_all();
    });
  } else {
    queue_.push_back(std::move(task));
    has_work_.notify_one();
  }
  peak_ = std::max(peak_, ++unfinished_);
}

void ThreadPool::Drain() {
  Lock lock(mutex_);
  drained_.wait(lock, [&]() REQUIRES(mutex_) { return unfinished_ == 0; });
}

// Threads take turns, so under a trickle of tasks none is idle for long. What counts is how many were needed.
bool ThreadPool::HasSpareThread() {
  if (const TimePoint now = Clock::now(); now >= period_end_) {
    earlier_peak_ = std::exchange(peak_, unfinished_);
    period_end_ = now + timeout_;
  }
  return threads_.size() > std::max({peak_, earlier_peak_, min_threads_});
}

void ThreadPool::Work(std::list<std::thread>::iterator self) {
  Lock lock(mutex_);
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
