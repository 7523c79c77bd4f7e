// Runs fills on one thread, taking turns among them.
//
// A fill first looks up all of its files. That tells what is missing, and marks what is there as in use, so
// the fill cannot evict what it is about to need. If the rest fits, it is handed to the Fetcher a window at a
// time. Members of archives go by where they lie, so that neighbours share a request.
#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "cache/fetch/fetcher.h"
#include "catalog/catalog.h"
#include "prefetch/fill/fill.h"

namespace feedfs {

// Fills that list their files have been told the order of need. They go one after another, and guesses wait
// for them. Thread-safe.
class Filler {
 public:
  // Both must outlive the Filler.
  Filler(const Catalog& catalog, Fetcher& fetcher);
  ~Filler() { Stop(); }

  // Fails the fills that have not finished.
  void Stop();
  // The first starts the thread.
  std::shared_ptr<Fill> Add(const FillRequest& request);

 private:
  struct Window;
  class Job;

  void Run();
  bool StepLists();
  bool Step(Job& job);
  bool TryStep(Job& job);
  void Measure(Job& job);
  void ListStretches(Job& job);
  void CheckFit(Job& job);
  void Request(Job& job);
  void RequestStretches(Job& job);

  const Catalog& catalog_;
  Fetcher& fetcher_;
  const std::shared_ptr<Window> window_;  // Shared with the downloads, which may outlive the Filler.
  // The thread's.
  std::list<std::shared_ptr<Job>> jobs_;
  std::list<std::shared_ptr<Job>> lists_;  // Those that list their files, oldest first.
  TimePoint guesses_wait_until_;
  std::thread thread_;
};

}  // namespace feedfs
