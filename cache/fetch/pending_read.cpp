#include "cache/fetch/pending_read.h"

#include <algorithm>

#include "base/await.h"

namespace feedfs {

void PendingRead::Add(uint64_t offset, std::string_view bytes, Buffer owner) {
  const Lock lock(mutex_);
  parts_.push_back({offset, bytes, std::move(owner)});
}

void PendingRead::Fail(const Status& status) {
  const Lock lock(mutex_);
  if (status_.ok()) status_ = status;
}

void PendingRead::Expect() {
  const Lock lock(mutex_);
  ++expected_;
}

void PendingRead::ExpectDownload() {
  if (!waited()) waiting_since_ = Clock::now();
  Expect();
}

Duration PendingRead::Fulfil() {
  Lock lock(mutex_);
  if (--expected_ > 0) return {};
  std::vector<Part> parts = std::move(parts_);
  Status status = std::move(status_);
  lock.unlock();

  std::ranges::sort(parts, {}, &Part::offset);
  std::vector<std::string_view> bytes;
  uint64_t reached = range_.begin;
  for (const Part& part : parts) {
    if (part.offset != reached) break;
    bytes.push_back(part.bytes);
    reached += part.bytes.size();
  }
  // The kernel would take a short reply for the end of the file, so not even a bug may produce one.
  if (status.ok() && reached != range_.end) status = IoError("internal error: a part of the read is missing");
  if (!status.ok()) bytes.clear();
  done_(status, bytes);
  return waited() ? Clock::now() - waiting_since_.load() : Duration();
}

Status AwaitBytes(std::string& bytes, const std::function<void(ReadCallback)>& start) {
  return Await<Status>([&](const auto& done) {
    start([&bytes, done](const Status& status, std::span<const std::string_view> parts) {
      for (const std::string_view part : parts) bytes += part;
      done(status);
    });
  });
}

}  // namespace feedfs
