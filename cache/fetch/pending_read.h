// Collects the parts of one read, from memory, disk and downloads. Private to the Fetcher. Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "cache/fetch/buffers.h"

namespace feedfs {

// Gets all of the bytes, as consecutive parts that live until it returns, or an error and no parts.
using ReadCallback = std::function<void(const Status& status, std::span<const std::string_view> parts)>;

// Blocks until the read that `start` begins has ended, and appends what it gave to `bytes`.
Status AwaitBytes(std::string& bytes, const std::function<void(ReadCallback)>& start);

class PendingRead {
 public:
  // It begins with one expectation, which its creator fulfils once all the others have been made.
  PendingRead(ByteRange range, ReadCallback done, bool counted)
      : range_(range), done_(std::move(done)), counted_(counted) {}

  // `bytes` begin at the object's `offset`, and lie in `owner`.
  void Add(uint64_t offset, std::string_view bytes, Buffer owner);
  void Fail(const Status& status);
  // Each of these is matched by a Fulfil. The last Fulfil calls back.
  void Expect();
  void ExpectDownload();
  // If that was the last, returns how long the read waited for downloads; otherwise zero.
  Duration Fulfil();

  // Whether it is a user's, and so belongs in the statistics.
  bool counted() const { return counted_; }
  bool waited() const { return waiting_since_.load() != TimePoint(); }

 private:
  struct Part {
    uint64_t offset;
    std::string_view bytes;
    Buffer owner;
  };

  const ByteRange range_;
  const ReadCallback done_;
  const bool counted_;
  std::atomic<TimePoint> waiting_since_ = TimePoint();
  Mutex mutex_;
  std::vector<Part> parts_ GUARDED_BY(mutex_);
  Status status_ GUARDED_BY(mutex_);
  int expected_ GUARDED_BY(mutex_) = 1;
};

}  // namespace feedfs
