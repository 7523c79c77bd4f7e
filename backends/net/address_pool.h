// Spreads connections over a host's addresses. A store such as S3 answers each lookup with a few of its many
// servers, so names in use are looked up once a second, and the answers of the last minute are kept.
#pragma once

#include <map>
#include <string>

#include "base/clock.h"
#include "base/mutex.h"
#include "base/thread_pool.h"

namespace feedfs {

// Thread-safe.
class AddressPool {
 public:
  // Some addresses of a host, with commas between them and another one first each time. Empty while none is
  // known. It never waits for a lookup.
  std::string Next(const std::string& name);
  // After a failure to reach it, since it may have moved.
  void Forget(const std::string& name);

 private:
  struct Host {
    std::map<std::string, TimePoint> seen;  // By address.
    std::string latest;                     // To be first.
    TimePoint used_at;
    TimePoint next_lookup;
  };

  void LookUp(const std::string& name);

  Mutex mutex_;
  std::map<std::string, Host> hosts_ GUARDED_BY(mutex_);
  ThreadPool resolver_{"feedfs-resolve", 1};
};

}  // namespace feedfs
