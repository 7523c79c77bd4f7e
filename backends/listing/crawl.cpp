#include "backends/listing/crawl.h"

namespace feedfs {

Status CannotList(const std::string& name, const Status& failure, const std::string& address) {
  if (failure.ok()) return failure;
  std::string message = fmt::format("cannot list {}: {}", name, failure.message());
  if (failure.code() == Code::kUnreachable) {
    message += "; check the network and " + address;
  } else if (failure.transient()) {
    message += "; try again later, or wait longer with --retry-for";
  }
  return failure.WithMessage(message);
}

Crawl::Crawl(ListSink& sink, Duration retry_for, size_t threads)
    : sink_(sink), retry_(retry_for), threads_(threads), pool_("feedfs-list", threads) {}

Status Crawl::Run(Task first) {
  Add(std::move(first));
  pool_.Drain();
  const Lock lock(mutex_);
  return failure_;
}

void Crawl::Add(Task task) {
  {
    const Lock lock(mutex_);
    if (!failure_.ok()) return;
    tasks_.push_back(std::move(task));
  }
  pool_.Submit([this] {
    Lock lock(mutex_);
    const Task latest = std::move(tasks_.back());
    tasks_.pop_back();
    if (!failure_.ok()) return;
    lock.unlock();
    const Status status = latest();
    lock.lock();
    if (status.ok() || !failure_.ok()) return;
    failure_ = status;
    failed_.notify_all();
  });
}

void Crawl::AddEach(size_t count, std::function<Status(size_t)> task) {
  struct Loop {
    std::function<Status(size_t)> task;
    std::atomic<size_t> next = 0;
  };
  const auto loop = std::make_shared<Loop>();
  loop->task = std::move(task);
  for (size_t i = 0; i < std::min(count, threads_); ++i) {
    Add([this, loop, count] {
      for (size_t number = loop->next++; number < count; number = loop->next++) {
        FEEDFS_TRY(loop->task(number));
        const Lock lock(mutex_);
        FEEDFS_TRY(failure_);
      }
      return Status();
    });
  }
}

Status Crawl::Emit(std::span<const ListedObject> objects) {
  const Lock lock(sink_mutex_);
  return sink_.Add(objects);
}

bool Crawl::AwaitRetry(const Status& status, TimePoint began, int failures) {
  const std::optional<TimePoint> again = retry_.After(status, began, failures);
  Lock lock(mutex_);
  return again && !failed_.wait_until(lock, *again, [&]() REQUIRES(mutex_) { return !failure_.ok(); });
}

}  // namespace feedfs
