// A mutex, a lock and a condition that clang's thread-safety analysis understands. scripts/lint runs that.
#pragma once

#include <pthread.h>

#include <cerrno>
#include <mutex>

#include "base/clock.h"

#ifdef __clang__
#define FEEDFS_LOCKING(attribute) __attribute__((attribute))
#else
#define FEEDFS_LOCKING(attribute)
#endif

// After a member: it is used only with `mutex` held.
#define GUARDED_BY(mutex) FEEDFS_LOCKING(guarded_by(mutex))
// After a function or a lambda: the caller holds `mutex`.
#define REQUIRES(mutex) FEEDFS_LOCKING(requires_capability(mutex))

namespace feedfs {

class FEEDFS_LOCKING(capability("mutex")) Mutex : public std::mutex {
 public:
  // For code that is called with it held, by a way that the analysis cannot follow.
  void AssertHeld() const FEEDFS_LOCKING(assert_capability()) {}
};

// Holds a Mutex until it ends, except between unlock and lock. A Condition takes it as it is.
class FEEDFS_LOCKING(scoped_lockable) Lock : public std::unique_lock<std::mutex> {
 public:
  explicit Lock(Mutex& mutex) FEEDFS_LOCKING(acquire_capability(mutex)) : unique_lock(mutex) {}
  ~Lock() FEEDFS_LOCKING(release_capability()) = default;
  void lock() FEEDFS_LOCKING(acquire_capability()) { unique_lock::lock(); }
  void unlock() FEEDFS_LOCKING(release_capability()) { unique_lock::unlock(); }
};

// Lets go of a Mutex that is held, until it ends.
class FEEDFS_LOCKING(scoped_lockable) Unlock {
 public:
  explicit Unlock(Mutex& mutex) FEEDFS_LOCKING(release_capability(mutex)) : mutex_(mutex) { mutex_.unlock(); }
  ~Unlock() FEEDFS_LOCKING(release_capability()) { mutex_.lock(); }

 private:
  std::mutex& mutex_;
};

// A condition variable whose timed waits go by the steady clock. In a build for glibc 2.28, the standard
// one's go by the wall's, and would oversleep by as much as that is set back.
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
  // The analysis cannot tell that `lock` holds the mutex that `holds` requires.
  void wait(Held& lock, const auto& holds) FEEDFS_LOCKING(no_thread_safety_analysis) {
    while (!holds()) wait(lock);
  }

  // False if the time is up.
  bool wait_until(Held& lock, TimePoint end) {
    const int64_t nanoseconds = std::max<int64_t>(0, end.time_since_epoch() / 1ns);
    const timespec time{nanoseconds / kNanosPerSecond, nanoseconds % kNanosPerSecond};
    return pthread_cond_timedwait(&native_, lock.mutex()->native_handle(), &time) != ETIMEDOUT;
  }
  // Whether it holds.
  bool wait_until(Held& lock, TimePoint end, const auto& holds) FEEDFS_LOCKING(no_thread_safety_analysis) {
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
