// Plays the reads of DataLoaders to a Predictor, in simulated time and with no mount.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "prefetch/order/predictor.h"
#include "tests/support/support.h"

namespace feedfs::test {

using Files = std::vector<FileNumber>;

struct Loader {
  Files samples;  // As its sampler gives them.
  size_t batch = 64;
  size_t workers = 4;
  int64_t job = 1;
  int32_t first_thread = 0;                           // 0 for new processes.
  Duration collating = std::chrono::milliseconds(2);  // And waiting for the next batch.
  bool pooled = false;                                // Each sample goes to whichever worker is free.
  std::function<Files(FileNumber)> files_of = [](FileNumber sample) { return Files{sample}; };
};

class Replay : Predictor::Host {
 public:
  static constexpr Duration kLatency = std::chrono::milliseconds(30);

  explicit Replay(const Catalog& catalog, double search_budget = OrderSearch::kBudget,
                  uint64_t memory = 128 * kMiB)
      : predictor(catalog, *this, kGiB, search_budget), memory_(memory) {}

  // Runs them side by side, and returns how many reads had to wait.
  size_t Run(const std::vector<Loader>& loaders) {
    std::deque<Worker> workers;
    for (const Loader& loader : loaders) AddWorkers(loader, workers);
    std::multimap<TimePoint, Worker*> due;
    for (Worker& worker : workers) due.emplace(now + Jitter(std::chrono::milliseconds(20)), &worker);
    size_t waits = 0;
    while (!due.empty()) {
      auto next = due.extract(due.begin());
      PassTo(next.key());
      Worker& worker = *next.mapped();
      if (worker.waiting)
        predictor.Observe(
            {ReadEvent::Kind::kWaited, worker.thread, {worker.reads.front().first}, now, kLatency});
      if (!worker.waiting && Open(worker)) {
        ++waits;
        next.key() = arrivals_.at(worker.reads.front().first);
      } else {
        arrivals_.erase(worker.reads.front().first);
        next.key() = now + worker.reads.front().second;
        worker.reads.pop_front();
        worker.waiting = false;
      }
      if (worker.reads.empty() && worker.pool && !worker.pool->empty()) {
        worker.reads.emplace_back(worker.pool->front(), Jitter(std::chrono::milliseconds(8)));
        worker.pool->pop_front();
      }
      if (!worker.reads.empty()) due.insert(std::move(next));
    }
    PassTo(now + kLatency);
    return waits;
  }

  void Announce(std::span<const FileNumber> files) {
    std::vector<FilePart> parts;
    for (const FileNumber file : files) parts.push_back({file});
    predictor.Announce(1, parts, now);
  }

  void PassTo(TimePoint time) {
    for (; next_advance_ <= time; next_advance_ += std::chrono::milliseconds(4)) {
      now = next_advance_;
      while (!tasks_.empty() && now >= task_done_) {
        std::exchange(tasks_.front(), nullptr)();
        tasks_.pop_front();
        task_done_ = now + kStep;
      }
      predictor.Advance(now);
    }
    now = time;
  }

  // Fetched and never read.
  size_t wasted() const { return arrivals_.size(); }

  Predictor predictor;
  TimePoint now = TimePoint() + std::chrono::hours(100);
  size_t downloads = 0;
  size_t page_cache_files = 0;  // The kernel keeps so many of those that were read last.

 private:
  static constexpr Duration kStep = std::chrono::milliseconds(40);
  const uint64_t memory_;
  struct Worker {
    int32_t thread;
    std::deque<std::pair<FileNumber, Duration>> reads;  // With the work that follows each.
    bool waiting = false;
    std::shared_ptr<std::deque<FileNumber>> pool;
  };

  Duration Jitter(Duration most) { return Duration(random_.Below(most.count())); }

  void AddWorkers(const Loader& loader, std::deque<Worker>& workers) {
    const size_t first = workers.size();
    for (size_t i = 0; i < std::max<size_t>(loader.workers, 1); ++i) {
      workers.push_back(
          {loader.first_thread != 0 ? loader.first_thread + static_cast<int32_t>(i) : ++latest_thread_});
      jobs_[workers.back().thread] = loader.job;
    }
    const size_t dealt = loader.pooled ? loader.workers : loader.samples.size();
    const auto pool = std::make_shared<std::deque<FileNumber>>(
        loader.samples.begin() + static_cast<ptrdiff_t>(dealt), loader.samples.end());
    for (size_t i = first; i < workers.size(); ++i) workers[i].pool = pool;
    for (size_t i = 0; i < dealt; ++i) {
      auto& reads = workers[first + i / loader.batch % (workers.size() - first)].reads;
      for (const FileNumber file : loader.files_of(loader.samples[i])) {
        reads.emplace_back(file, std::chrono::milliseconds(1) +
                                     Jitter(std::chrono::milliseconds(random_.OneIn(20) ? 5 : 1)));
      }
      if ((i + 1) % loader.batch == 0) reads.back().second += loader.collating;
    }
    while (workers.size() > first && workers.back().reads.empty()) workers.pop_back();
  }

  // Returns whether it has to wait.
  bool Open(Worker& worker) {
    const FileNumber file = worker.reads.front().first;
    predictor.Observe({ReadEvent::Kind::kOpen, worker.thread, {file}, now});
    const bool again = std::exchange(latest_files_[worker.thread], file) == file;
    if (again || !served_.insert(file).second) return false;
    for (served_order_.push_back(file); served_.size() > page_cache_files; served_order_.pop_front())
      served_.erase(served_order_.front());
    Download(file);
    worker.waiting = arrivals_.at(file) > now;
    return worker.waiting;
  }

  void Download(FileNumber file) { downloads += arrivals_.emplace(file, now + kLatency).second ? 1 : 0; }

  uint64_t Fetch(const Entry& file, const WindowItem&) override {
    if (!served_.contains(file.id)) Download(file.id);
    return file.size;
  }
  int64_t JobOf(int32_t thread) override { return jobs_.at(thread); }
  void Solve(std::function<void()> task) override { tasks_.push_back(std::move(task)); }
  Duration Latency() override { return kLatency; }
  uint64_t Budget() override { return memory_; }
  bool IsBeingFilled(FileNumber) override { return false; }

  Random random_{0};
  TimePoint next_advance_ = now;
  TimePoint task_done_;
  std::deque<std::function<void()>> tasks_;
  std::map<FileNumber, TimePoint> arrivals_;  // Nothing is cached: a file is gone once it has been read.
  std::set<FileNumber> served_;
  std::deque<FileNumber> served_order_;
  std::map<int32_t, int64_t> jobs_;
  std::map<int32_t, FileNumber> latest_files_;
  int32_t latest_thread_ = 10'000;
};

}  // namespace feedfs::test
