#include "base/timers.h"

#include <utility>

#include "base/thread.h"

namespace feedfs {

Timers::~Timers() {
  Lock lock(mutex_);
  ending_ = true;
  changed_.notify_one();
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

void Timers::Start() {
  const Lock lock(mutex_);
  if (!thread_.joinable()) thread_ = StartThread(name_, [this] { Run(); });
}

void Timers::After(Duration wait, std::function<void()> task) {
  Start();
  const Lock lock(mutex_);
  const auto added = tasks_.emplace(Clock::now() + wait, std::move(task));
  if (added == tasks_.begin()) changed_.notify_one();
}

void Timers::Run() {
  Lock lock(mutex_);
  while (!ending_ || !tasks_.empty()) {
    if (tasks_.empty()) {
      changed_.wait(lock);
    } else if (const TimePoint due = tasks_.begin()->first; !ending_ && due > Clock::now()) {
      changed_.wait_until(lock, due);
    } else {
      std::function<void()> task = std::move(tasks_.extract(tasks_.begin()).mapped());
      lock.unlock();
      std::exchange(task, nullptr)();
      lock.lock();
    }
  }
}

}  // namespace feedfs
