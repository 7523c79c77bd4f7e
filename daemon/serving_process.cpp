#include "daemon/serving_process.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "base/process.h"
#include "base/text.h"
#include "daemon/supervisor.h"

namespace feedfs {
namespace {

constexpr int kTimeoutTicks = 1200ms / kSupervisorTick;
// For one that starts, or is short of a core or waits for a disk.
constexpr int kLongTimeoutTicks = 30s / kSupervisorTick;
constexpr int kMostDoublings = 8;
constexpr timeval kSendTimeout = {.tv_sec = 10, .tv_usec = 0};

}  // namespace

Result<ServingProcess> ServingProcess::Fork(const sigset_t& signals) {
  std::optional<std::array<Fd, 2>> ends = MakeSocketPair();
  if (!ends) return ErrnoStatus(errno, "cannot start the daemon");
  setsockopt(ends->front().get(), SOL_SOCKET, SO_SNDTIMEO, &kSendTimeout, sizeof kSendTimeout);
  const pid_t id = fork();
  if (id < 0)
    return ErrnoStatus(errno, "cannot start the daemon")
        .Wrap("", "; raise ulimit -u, or the container's limit on processes");
  if (id == 0) sigprocmask(SIG_SETMASK, &signals, nullptr);
  return ServingProcess{.id = id, .link = LineSocket(std::move((*ends)[id == 0 ? 1 : 0]))};
}

Result<ServingProcess> ServingProcess::Start(std::shared_ptr<const Fd> program, const std::string& point,
                                             const sigset_t& signals) {
  FEEDFS_ASSIGN(ServingProcess child, Fork(signals));
  if (child.id == 0) {
    const int file = fcntl(program->get(), F_DUPFD_CLOEXEC, kSuccessorSocket + 1);
    dup2(child.link.socket().get(), kSuccessorSocket);
    fcntl(kSuccessorSocket, F_SETFD, 0);
    const std::array<const char*, 4> words = {"feedfs", kSuccessorCommand.data(), point.c_str(), nullptr};
    fexecve(file, const_cast<char* const*>(words.data()), environ);
    _exit(127);
  }
  child.program = std::move(program);
  child.stage = Stage::kPreparing;
  return child;
}

bool ServingProcess::IsHung(int earlier_hangs) const {
  // Listing and saving take as long as they take.
  if (silent_ticks < kTimeoutTicks || stage == Stage::kFirstStart || stage == Stage::kEnding) return false;
  const char state = ProcessState(id);
  if (state == 't') return false;  // In a debugger.
  if (state == 'T' || state == 'Z') return true;
  const bool is_busy = !has_pulse || state == 'R' || state == 'D';
  return silent_ticks >= (is_busy ? kLongTimeoutTicks : kTimeoutTicks)
                             << std::min(earlier_hangs, kMostDoublings);
}

void ServingProcess::Answer(bool has_succeeded) {
  if (asker) asker->Send(has_succeeded ? "done" : "failed " + Hex(failure));
  asker.reset();
}

std::string DescribeEnd(int wait_status) {
  if (WIFSIGNALED(wait_status))
    return WTERMSIG(wait_status) == SIGKILL ? "was killed"
                                            : fmt::format("died ({})", strsignal(WTERMSIG(wait_status)));
  if (WEXITSTATUS(wait_status) == kDroppedIndex) return "met a damaged cache index";
  return fmt::format("exited with {}", WEXITSTATUS(wait_status));
}

}  // namespace feedfs
