// Runs blocking tasks, first come first served, on threads that are started as they are needed.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace feedfs {

class ThreadPool {
 public:
  ThreadPool(const char* name, size_t max_threads) : name_(name), max_threads_(max_threads) {}
  // Finishes every task, including those that tasks submit.
  ~ThreadPool();

  // May be called from any thread, and from a task.
  void Submit(std::function<void()> task);
  // Blocks until no task is queued or running.
  void Drain();

 private:
  void Work();

  const char* const name_;
  const size_t max_threads_;
  std::mutex mutex_;  // Guards everything below.
  std::condition_variable has_work_;
  std::condition_variable drained_;
  std::deque<std::function<void()>> queue_;
  std::vector<std::thread> threads_;
  size_t unfinished_ = 0;
  bool stopping_ = false;
};

}  // namespace feedfs
