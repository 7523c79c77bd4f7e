// Runs short tasks when they are due, on one thread.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "base/clock.h"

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
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::multimap<TimePoint, std::function<void()>> tasks_;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace feedfs
