// Runs fills on one thread, taking turns among them.
//
// A fill first looks up all of its files. That tells what is missing, and marks what is there as in use, so
// the fill cannot evict what it is about to need. If the rest fits, it is handed to the Fetcher a part at a
// time. Members of archives go by where they lie, so that neighbours share a request.
#pragma once

#include "prefetch/fill/fill.h"

#include <list>
#include <memory>
#include <thread>

#include "cache/fetch/fetcher.h"
#include "catalog/catalog.h"

namespace feedfs {

// Fills that list their files have been told the order of need. They go one after another, and automatic ones
// wait for them. Thread-safe.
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
  struct Backlog;
  class Task;

  void Run();
  bool StepLists();
  bool Step(Task& task);
  bool TryStep(Task& task);
  void Measure(Task& task);
  void ListStretches(Task& task);
  void CheckFit(Task& task);
  void Request(Task& task);
  void RequestStretches(Task& task);

  const Catalog& catalog_;
  Fetcher& fetcher_;
  const std::shared_ptr<Backlog> backlog_;  // Shared with the downloads, which may outlive the Filler.
  // The thread's.
  std::list<std::shared_ptr<Task>> tasks_;
  std::list<std::shared_ptr<Task>> lists_;  // Those that list their files, oldest first.
  TimePoint auto_fills_wait_until_;
  std::thread thread_;
};

}  // namespace feedfs
