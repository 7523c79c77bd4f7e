#include "base/thread_pool.h"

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
}

void ThreadPool::Submit(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(task));
  if (++unfinished_ > threads_.size() && threads_.size() < max_threads_) {
    threads_.push_back(StartThread(name_, [this] { Work(); }));
  }
  has_work_.notify_one();
}

void ThreadPool::Drain() {
  std::unique_lock lock(mutex_);
  drained_.wait(lock, [&] { return unfinished_ == 0; });
}

void ThreadPool::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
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
