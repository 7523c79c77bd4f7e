// A listing made of many blocking requests, such as one for each folder or each URL.
#pragma once

#include <functional>
#include <vector>

#include "backends/listing/listing_retry.h"
#include "backends/source.h"
#include "base/mutex.h"
#include "base/thread_pool.h"

namespace feedfs {

// `failure` as the error of listing `name`, with a remedy. `address` is what to check if nothing answered.
Status CannotList(const std::string& name, const Status& failure, const std::string& address);

// Thread-safe.
class Crawl {
 public:
  using Task = std::function<Status()>;

  Crawl(ListSink& sink, Duration retry_for, size_t threads);

  // Blocks until `first` and every task that it leads to are done, or until one has failed.
  Status Run(Task first);
  // The latest is run first, so that few wait, and a loop of links is soon deep enough to be noticed.
  void Add(Task task);
  // Adds what calls `task` with each number below `count`.
  void AddEach(size_t count, std::function<Status(size_t)> task);
  Status Emit(std::span<const ListedObject> objects);

  // Repeats `attempt` while it fails transiently, as ListingRetry allows.
  template <typename T>
  Result<T> Retry(const std::function<Result<T>()>& attempt) {
    const TimePoint began = Clock::now();
    for (int failures = 1;; ++failures) {
      Result<T> result = attempt();
      if (!AwaitRetry(result.status(), began, failures)) return result;
    }
  }

 private:
  bool AwaitRetry(const Status& status, TimePoint began, int failures);

  ListSink& sink_;
  ListingRetry retry_;
  const size_t threads_;
  Mutex sink_mutex_;
  Mutex mutex_;
  std::vector<Task> tasks_ GUARDED_BY(mutex_);
  Status failure_ GUARDED_BY(mutex_);
  Condition failed_;
  ThreadPool pool_;
};

}  // namespace feedfs
