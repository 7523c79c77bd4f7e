// A condition variable whose timed waits go by the steady clock. In a build for glibc 2.28, the standard
// one's go by the wall's, and would oversleep by as much as that is set back.
#pragma once

#include <pthread.h>

#include <cerrno>
#include <mutex>

#include "base/clock.h"

namespace feedfs {

// NOLINTBEGIN(readability-identifier-naming): the standard's names.
class Condition {
 public:
  using Held = std::unique_lock<std::mutex>;

  Condition() {
    pthread_condattr_t how;
    pthread_condattr_init(&how);
    pthread_condattr_setclock(&how, CLOCK_MONOTONIC);
    pthread_cond_init(&native_, &how);
  }
  Condition(const Condition&) = delete;
  ~Condition() { pthread_cond_destroy(&native_); }

  void notify_one() { pthread_cond_signal(&native_); }
  void notify_all() { pthread_cond_broadcast(&native_); }
  void wait(Held& lock) { pthread_cond_wait(&native_, lock.mutex()->native_handle()); }
  void wait(Held& lock, const auto& holds) {
    while (!holds()) wait(lock);
  }

  // False if the time is up.
  bool wait_until(Held& lock, TimePoint end) {
    const int64_t nanoseconds = std::max<int64_t>(0, end.time_since_epoch() / 1ns);
    const timespec time{nanoseconds / kNanosPerSecond, nanoseconds % kNanosPerSecond};
    return pthread_cond_timedwait(&native_, lock.mutex()->native_handle(), &time) != ETIMEDOUT;
  }
  // Whether it holds.
  bool wait_until(Held& lock, TimePoint end, const auto& holds) {
    while (!holds()) {
      if (!wait_until(lock, end)) return holds();
    }
    return true;
  }
  bool wait_for(Held& lock, Duration time, const auto&... holds) {
    return wait_until(lock, Clock::now() + time, holds...);
  }

 private:
  pthread_cond_t native_{};
};
// NOLINTEND(readability-identifier-naming)

}  // namespace feedfs
