// Keeps all of a process's sources polite to each host: few requests at once, and none while it asks for a
// pause.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <string>

#include "base/clock.h"
#include "base/mutex.h"

namespace feedfs {

// Thread-safe. Hosts are named by their origin.
class HostGates {
 public:
  struct Waiter {
    const void* owner;
    std::function<bool()> is_urgent;
    std::function<void()> go;  // Each is followed by one Leave.
  };

  // Lets `waiter` go once fewer than `limit` are inside, here or in a call of Leave. Urgent ones go first.
  void Enter(const std::string& origin, int limit, Waiter waiter);
  void Leave(const std::string& origin);
  // Lets all of the waiters of `owner` go now.
  void Release(const void* owner);

  void Pause(const std::string& origin, Duration pause);
  Duration PauseLeft(const std::string& origin);

 private:
  struct Gate {
    int limit = 0;
    int inside = 0;
    std::list<Waiter> waiters;
    TimePoint paused_until;
  };

  Mutex mutex_;
  std::map<std::string, Gate> gates_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
