// Reads of local files that do not block their thread, and go to the disk in batches: an io_uring.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "base/file.h"

struct io_uring;

namespace feedfs {

// Belongs to one thread.
class IoRing {
 public:
  // Null where it is not allowed, as by Docker's default, or the kernel is older than 5.6.
  static std::unique_ptr<IoRing> Create();
  // Waits for its reads.
  ~IoRing();

  // While one lasts, this thread's reads may use `ring`, so nothing on it may wait for them.
  struct Offer {
    explicit Offer(IoRing* ring);
    Offer(const Offer&) = delete;
    ~Offer();
  };
  // The ring that is offered to this thread, if there is one.
  static IoRing* Offered();

  bool has_room() const;
  // Only queues it, for which there must be room. `done` gets an errno from within Advance, or 0 if all of
  // `buffer` was filled.
  void Read(const Fd& file, uint64_t offset, std::span<char> buffer, std::function<void(int)> done);
  // Starts the queued reads, and finishes those that are complete. Returns whether there were any of these.
  bool Advance();
  // Finishes them all.
  void Drain();

  size_t unfinished() const { return unfinished_; }
  // It is readable once a read is complete.
  int fd() const;

 private:
  explicit IoRing(std::unique_ptr<io_uring> ring);

  const std::unique_ptr<io_uring> ring_;
  size_t unfinished_ = 0;
};

}  // namespace feedfs
