// A mutex and a lock that clang's thread-safety analysis understands. scripts/lint runs that.
#pragma once

#include <mutex>

#include "base/condition.h"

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

}  // namespace feedfs
