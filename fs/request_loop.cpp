#include "fs/request_loop.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "base/cores.h"
#include "base/process.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr int kLookEveryMs = 5;
// A signal that comes just before the wait is noticed then.
constexpr int kLongestRestMs = 200;
// Workers that serve fewer than this between two looks are held up.
constexpr uint64_t kFewRequests = 8;
constexpr Duration kHelpFor = 200ms;
constexpr uint64_t kRequestsPerSubmission = 16;
// Of a request that is no write.
constexpr size_t kLongestRequest = 16 * kKiB;
constexpr Duration kLongestComputation = 1min;

size_t WorkersWithRings() { return std::max<size_t>(1, UsableCores() / 2); }

// Their letters, as ps shows them.
std::string StatesOfOtherThreads() {
  std::string states;
  for (const std::string& name : NamesIn("/proc/self/task")) {
    const auto thread = static_cast<pid_t>(ParseUnsigned(name).value_or(0));
    if (const char state = ProcessState(thread); state != 0 && thread != ThreadId()) states += state;
  }
  return states;
}

// Such a call waits for something outside this process, as a successor's would.
bool IsInCallOtherThanLock(pid_t thread) {
  const Result<std::string> call = ReadFile(fmt::format("/proc/self/task/{}/syscall", thread), kKiB);
  const std::optional<uint64_t> number = call.ok() ? ParseUnsigned(SplitAt(*call, ' ').first) : std::nullopt;
  return number && *number != SYS_futex && ProcessState(thread) != 't';
}

}  // namespace

// They wait only for local disks, and are started as they are needed.
size_t RequestLoop::MostThreads() { return std::max<size_t>(64, 4 * UsableCores()); }

RequestLoop::RequestLoop(fuse_session* session, Journal& journal, bool takes_writes)
    : session_(session),
      device_(fuse_session_fd(session)),
      takes_writes_(takes_writes),
      seats_(journal.desks()),
      ending_(eventfd(0, EFD_CLOEXEC)),
      busy_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      helpers_("feedfs-fuse", journal.desks()) {
  for (size_t i = 0; i < seats_.size(); ++i) seats_[i].desk = journal.Desk(i);
}

RequestLoop::~RequestLoop() {
  is_ending_ = true;
  eventfd_write(ending_.get(), 1);
  for (Worker& worker : workers_) worker.thread.join();
  helpers_.Drain();
}

Status RequestLoop::Start() {
  fcntl(device_, F_SETFL, fcntl(device_, F_GETFL) | O_NONBLOCK);
  for (Seat& seat : seats_) {
    const std::span<char> left = Journal::RequestOn(seat.desk);
    if (left.empty()) continue;
    seat.is_taken = true;
    const auto answer = [this, &seat, left] { Answer(seat, left, true); };
    if (!Help(seat, answer)) answer();
  }
  std::unique_ptr<IoRing> ring = IoRing::Create();
  has_rings_ = ring != nullptr;
  return AddWorker(std::move(ring));
}

Status RequestLoop::status() const {
  return error_ == 0 ? Status() : ErrnoStatus(error_, "the connection to the kernel failed");
}

RequestLoop::Seat* RequestLoop::TakeSeat() {
  const auto seat = std::ranges::find_if(seats_, [](Seat& each) { return !each.is_taken.exchange(true); });
  if (seat == seats_.end()) return nullptr;
  // If the kernel met a missing page while this process was being killed, it would fail the request.
  if (!std::exchange(seat->is_mapped, true))
    std::fill_n(seat->desk.data(), takes_writes_ ? seat->desk.size() : kLongestRequest, 0);
  return &*seat;
}

Status RequestLoop::Equip(Worker& worker) const {
  worker.poller = Fd(epoll_create1(EPOLL_CLOEXEC));
  const auto watch = [&](int fd, uint32_t how) {
    epoll_event event{.events = EPOLLIN | how};
    return epoll_ctl(worker.poller.get(), EPOLL_CTL_ADD, fd, &event) == 0;
  };
  // A request wakes only the first that listens.
  const bool ready = busy_.valid() && watch(device_, EPOLLEXCLUSIVE) && watch(ending_.get(), 0) &&
                     (!worker.ring || watch(worker.ring->fd(), 0));
  return ready ? Status() : ErrnoStatus(errno, "cannot wait for requests; raise ulimit -n");
}

Status RequestLoop::AddWorker(std::unique_ptr<IoRing> ring) {
  std::list<Worker> fresh(1);
  Worker& worker = fresh.front();
  worker.ring = std::move(ring);
  FEEDFS_TRY(Equip(worker));
  worker.seat = TakeSeat();
  if (worker.seat == nullptr) return IoError(kNoThread);
  try {
    worker.thread = StartThread("feedfs-fuse", [this, &worker] {
      worker.seat->thread = ThreadId();
      Serve(worker, TimePoint::max());
      worker.ring.reset();
      eventfd_write(busy_.get(), 1);
    });
  } catch (const std::system_error&) {
    worker.seat->is_taken = false;
    return IoError(kNoThread);
  }
  workers_.splice(workers_.end(), fresh);
  return {};
}

bool RequestLoop::Help(Seat& seat, std::function<void()> job) {
  const auto leave = [this, &seat] {
    seat.is_taken = false;
    --helping_;
  };
  ++helping_;
  try {
    helpers_.Submit([&seat, leave, job = std::move(job)] {
      seat.thread = ThreadId();
      job();
      leave();
    });
    return true;
  } catch (const std::system_error&) {
    leave();
    return false;
  }
}

void RequestLoop::AddHelper() {
  Seat* const seat = TakeSeat();
  if (seat == nullptr) return;
  Help(*seat, [this, seat] {
    if (Worker helper{.seat = seat}; Equip(helper).ok()) Serve(helper, Clock::now() + kHelpFor);
  });
}

void RequestLoop::Answer(Seat& seat, std::span<char> request, bool is_repeated) {
  ++seat.steps;
  Dispatch(session_, request, is_repeated);
  Journal::ClearDesk(seat.desk);
  ++seat.steps;
}

void RequestLoop::Serve(Worker& worker, TimePoint until) {
  Seat& seat = *worker.seat;
  while (!is_ending_ && (until == TimePoint::max() || Clock::now() < until)) {
    const ssize_t size = read(device_, seat.desk.data(), seat.desk.size());
    const int error = size < 0 ? errno : 0;
    if (size > 0) {
      if (!is_watched_ && !is_watched_.exchange(true)) eventfd_write(busy_.get(), 1);
      const IoRing::Offer offer(worker.ring.get());
      Answer(seat, seat.desk.first(size), false);
      if (seat.steps % (2 * kRequestsPerSubmission) != 0) continue;
    } else if (error != EAGAIN && error != EINTR && error != ENOENT) {
      if (error != ENODEV) error_ = error;  // That is an unmount.
      is_ending_ = true;
    }
    const bool answered = worker.ring && worker.ring->Advance();
    if (error == EAGAIN && !answered) Listen(worker, until);
  }
}

void RequestLoop::Listen(const Worker& worker, TimePoint until) {
  std::array<epoll_event, 3> events{};
  ++listening_;
  epoll_wait(worker.poller.get(), events.data(), events.size(),
             until == TimePoint::max() ? -1 : kLookEveryMs);
  --listening_;
}

bool RequestLoop::LookOn(int alarm) {
  const TimePoint end = Clock::now() + std::chrono::milliseconds(kLongestRestMs);
  while (!is_ending_ && fuse_session_exited(session_) == 0) {
    std::array<pollfd, 2> events = {{{busy_.get(), POLLIN, 0}, {alarm, POLLIN, 0}}};
    const bool was_watching = is_watched_;
    poll(events.data(), events.size(), was_watching ? kLookEveryMs : kLongestRestMs);
    if (eventfd_t ignored = 0; events[0].revents != 0) eventfd_read(busy_.get(), &ignored);
    const uint64_t before = std::exchange(served_, 0);
    for (const Worker& worker : workers_) served_ += worker.seat->steps / 2;
    if (was_watching) MatchThreadsToLoad(served_ - before);
    if (events[1].revents != 0 || Clock::now() >= end) return true;
  }
  return false;
}

void RequestLoop::MatchThreadsToLoad(uint64_t newly_served) {
  if (listening_ > 0) {
    if (newly_served > 0 || !IsIdle()) return;
    // Whoever takes the next request says so. One may have done that a moment too soon.
    is_watched_ = false;
    if (!IsIdle()) is_watched_ = true;
  } else if (pollfd device{device_, POLLIN, 0}; poll(&device, 1, 0) > 0) {
    if (!has_rings_ && AddWorker(nullptr).ok()) return;
    if (workers_.size() < WorkersWithRings() && AddWorker(IoRing::Create()).ok()) return;
    if (newly_served < kFewRequests * workers_.size()) AddHelper();
  }
}

bool RequestLoop::IsStuck() {
  const TimePoint now = Clock::now();
  Duration longest{};
  for (Seat& seat : seats_) {
    const uint64_t steps = seat.steps;
    if (std::exchange(seat.steps_seen, steps) != steps || steps % 2 == 0) seat.seen_since = now;
    longest = std::max(longest, now - seat.seen_since);
  }
  if (longest == Duration::zero()) return false;
  if (std::ranges::any_of(
          seats_, [](const Seat& seat) { return seat.steps % 2 == 1 && IsInCallOtherThanLock(seat.thread); }))
    return false;
  // It may be waiting for another thread, and that for a disk or its own long work.
  const std::string states = StatesOfOtherThreads();
  return !Has(states, 'D') && (!Has(states, 'R') || longest > kLongestComputation);
}

}  // namespace feedfs
