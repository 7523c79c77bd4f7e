#include "fs/request_loop.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "base/cores.h"
#include "base/thread.h"

namespace feedfs {
namespace {

constexpr int kLookEveryMs = 5;
// A signal that comes just before the wait is noticed then.
constexpr int kLongestRestMs = 250;
// Workers that serve fewer than this between two looks are held up.
constexpr uint64_t kFewRequests = 8;
constexpr Duration kHelpFor = 200ms;
constexpr uint64_t kRequestsPerSubmission = 16;

// They wait only for local disks, and are started as they are needed.
size_t MostThreads() { return std::max<size_t>(64, 4 * UsableCores()); }

Status ConnectionFailure(int error) {
  return error == 0 ? Status() : ErrnoStatus(error, "the connection to the kernel failed");
}

}  // namespace

RequestLoop::RequestLoop(fuse_session* session)
    : session_(session),
      device_(fuse_session_fd(session)),
      most_workers_(std::max<size_t>(1, UsableCores() / 2)),
      ending_(eventfd(0, EFD_CLOEXEC)),
      busy_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      helpers_("feedfs-fuse", MostThreads()) {}

Status RequestLoop::RunLibrarys() {
  const std::unique_ptr<fuse_loop_config, decltype(&fuse_loop_cfg_destroy)> config(fuse_loop_cfg_create(),
                                                                                   fuse_loop_cfg_destroy);
  fuse_loop_cfg_set_max_threads(config.get(), MostThreads());
  const int result = fuse_session_loop_mt(session_, config.get());
  // That is no errno, but what libfuse gives if its first thread does not start.
  return result == -1 ? IoError(kNoThread) : ConnectionFailure(std::max(0, -result));
}

Status RequestLoop::Run() {
  std::unique_ptr<IoRing> ring = IoRing::Create();
  if (!ring || !ending_.valid() || !busy_.valid()) return RunLibrarys();
  fcntl(device_, F_SETFL, fcntl(device_, F_GETFL) | O_NONBLOCK);
  FEEDFS_TRY(AddWorker(std::move(ring)));
  LookOn();
  eventfd_write(ending_.get(), 1);
  for (Worker& worker : workers_) worker.thread.join();
  helpers_.Drain();
  return ConnectionFailure(error_);
}

Status RequestLoop::Equip(Worker& worker) const {
  worker.poller = Fd(epoll_create1(EPOLL_CLOEXEC));
  const auto watch = [&](int fd, uint32_t how) {
    epoll_event event{.events = EPOLLIN | how};
    return epoll_ctl(worker.poller.get(), EPOLL_CTL_ADD, fd, &event) == 0;
  };
  // A request wakes only the first that listens.
  const bool ready = watch(device_, EPOLLEXCLUSIVE) && watch(ending_.get(), 0) &&
                     (!worker.ring || watch(worker.ring->fd(), 0));
  return ready ? Status() : ErrnoStatus(errno, "cannot wait for requests; raise ulimit -n");
}

Status RequestLoop::AddWorker(std::unique_ptr<IoRing> ring) try {
  std::list<Worker> fresh(1);
  Worker& worker = fresh.front();
  worker.ring = std::move(ring);
  FEEDFS_TRY(Equip(worker));
  worker.thread = StartThread("feedfs-fuse", [this, &worker] {
    Serve(worker, TimePoint::max());
    worker.ring.reset();
    eventfd_write(busy_.get(), 1);
  });
  workers_.splice(workers_.end(), fresh);
  return {};
} catch (const std::system_error&) {
  return IoError(kNoThread);
}

void RequestLoop::AddHelper() try {
  ++helping_;
  helpers_.Submit([this] {
    if (Worker helper; Equip(helper).ok()) Serve(helper, Clock::now() + kHelpFor);
    --helping_;
  });
} catch (const std::system_error&) {
  --helping_;
}

void RequestLoop::Serve(Worker& worker, TimePoint until) {
  fuse_buf request{};  // NOLINT(bugprone-invalid-enum-default-initialization): it has no flags.
  while (fuse_session_exited(session_) == 0 && (until == TimePoint::max() || Clock::now() < until)) {
    const int size = fuse_session_receive_buf(session_, &request);
    if (size > 0) {
      if (!is_watched_ && !is_watched_.exchange(true)) eventfd_write(busy_.get(), 1);
      const IoRing::Offer offer(worker.ring.get());
      fuse_session_process_buf(session_, &request);
      if (++worker.served % kRequestsPerSubmission != 0) continue;
    } else if (size < 0 && size != -EAGAIN && size != -EINTR) {
      error_ = -size;
      fuse_session_exit(session_);
    }
    const bool answered = worker.ring && worker.ring->Advance();
    if (size == -EAGAIN && !answered) Listen(worker, until);
  }
  std::free(request.mem);
}

void RequestLoop::Listen(const Worker& worker, TimePoint until) {
  std::array<epoll_event, 3> events{};
  ++listening_;
  epoll_wait(worker.poller.get(), events.data(), events.size(),
             until == TimePoint::max() ? -1 : kLookEveryMs);
  --listening_;
}

void RequestLoop::LookOn() {
  for (uint64_t served = 0; fuse_session_exited(session_) == 0;) {
    pollfd busy{busy_.get(), POLLIN, 0};
    const bool was_watching = is_watched_;
    if (eventfd_t ignored = 0; poll(&busy, 1, was_watching ? kLookEveryMs : kLongestRestMs) > 0)
      eventfd_read(busy_.get(), &ignored);
    const uint64_t before = std::exchange(served, 0);
    for (const Worker& worker : workers_) served += worker.served;
    if (!was_watching) continue;
    if (listening_ > 0) {
      if (served != before || !IsIdle()) continue;
      // Whoever takes the next request says so. One may have done that a moment too soon.
      is_watched_ = false;
      if (!IsIdle()) is_watched_ = true;
    } else if (pollfd device{device_, POLLIN, 0}; poll(&device, 1, 0) > 0) {
      if (workers_.size() < most_workers_ && AddWorker(IoRing::Create()).ok()) continue;
      if (served - before < kFewRequests * workers_.size() && helping_ < MostThreads()) AddHelper();
    }
  }
}

}  // namespace feedfs
