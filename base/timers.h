// Runs short tasks when they are due, on one thread.
#pragma once

#include <functional>
#include <map>
#include <thread>

#include "base/clock.h"
#include "base/mutex.h"

namespace feedfs {

// Thread-safe.
class Timers {
 public:
  explicit Timers(const char* name) : name_(name) {}
  // Runs what is left.
  ~Timers();

  // Starts the thread, which otherwise the first task does.
  void Start();
  // It never runs `task` here.
  void After(Duration wait, std::function<void()> task);

 private:
  void Run();

  const char* const name_;
  Mutex mutex_;
  Condition changed_;
  std::multimap<TimePoint, std::function<void()>> tasks_ GUARDED_BY(mutex_);
  bool ending_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace feedfs
