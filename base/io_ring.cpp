#include "base/io_ring.h"

#include <liburing.h>

#include <thread>

namespace feedfs {
namespace {

constexpr unsigned kDepth = 256;

thread_local IoRing* offered_ring = nullptr;

struct RingRead {
  size_t size;
  std::function<void(int)> done;
};

}  // namespace

IoRing::IoRing(std::unique_ptr<io_uring> ring) : ring_(std::move(ring)) {}

std::unique_ptr<IoRing> IoRing::Create() {
  auto ring = std::make_unique<io_uring>();
  if (io_uring_queue_init(kDepth, ring.get(), 0) != 0) return nullptr;
  std::unique_ptr<IoRing> made(new IoRing(std::move(ring)));
  // This feature came in Linux 5.6 with IORING_OP_READ, so it shows that plain reads work.
  return (made->ring_->features & IORING_FEAT_RW_CUR_POS) != 0 ? std::move(made) : nullptr;
}

IoRing::~IoRing() {
  Drain();
  io_uring_queue_exit(ring_.get());
}

void IoRing::Drain() {
  while (unfinished_ > 0) {
    io_uring_submit_and_wait(ring_.get(), 1);
    Advance();
  }
}

IoRing::Offer::Offer(IoRing* ring) { offered_ring = ring; }
IoRing::Offer::~Offer() { offered_ring = nullptr; }

IoRing* IoRing::Offered() { return offered_ring; }
bool IoRing::has_room() const { return unfinished_ < kDepth; }
int IoRing::fd() const { return ring_->ring_fd; }

void IoRing::Read(const Fd& file, uint64_t offset, std::span<char> buffer, std::function<void(int)> done) {
  auto read = std::make_unique<RingRead>(buffer.size(), std::move(done));
  io_uring_sqe* entry = io_uring_get_sqe(ring_.get());
  io_uring_prep_read(entry, file.get(), buffer.data(), buffer.size(), offset);
  io_uring_sqe_set_data(entry, read.release());
  ++unfinished_;
}

bool IoRing::Advance() {
  // It fails only while the kernel is short of memory.
  while (io_uring_sq_ready(ring_.get()) > 0 && io_uring_submit(ring_.get()) < 0) std::this_thread::yield();
  bool any = false;
  for (io_uring_cqe* entry = nullptr; unfinished_ > 0 && io_uring_peek_cqe(ring_.get(), &entry) == 0;
       any = true) {
    const std::unique_ptr<RingRead> read(static_cast<RingRead*>(io_uring_cqe_get_data(entry)));
    const int error = entry->res < 0                                 ? -entry->res
                      : static_cast<size_t>(entry->res) < read->size ? ENODATA
                                                                     : 0;
    io_uring_cqe_seen(ring_.get(), entry);
    --unfinished_;
    read->done(error);
  }
  return any;
}

}  // namespace feedfs
