#include "daemon/signal_witness.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/process.h"
#include "base/text.h"

namespace feedfs {

void SignalWitness::Start() {
  const pid_t parent = getpid();
  child_ = fork();
  if (child_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Under another name, so that `pkill feedfs` does not look like a signal for the group.
  if (getppid() == parent) execlp("sleep", "sleep", "2000000000", nullptr);
  _exit(0);
}

void SignalWitness::End(pid_t child) {
  if (child < 0) return;
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

bool SignalWitness::AlsoGot(int signal) {
  // A scheduler signals its processes one by one.
  std::this_thread::sleep_for(20ms);
  // A pending signal cannot be cleared, so another child takes over.
  const pid_t asked = child_;
  Start();
  seen_ |= ParseUnsigned(StatusField(ReadProcessStatus(asked), "ShdPnd"), 16).value_or(0);
  End(asked);
  const uint64_t bit = uint64_t{1} << (signal - 1);
  return (std::exchange(seen_, seen_ & ~bit) & bit) != 0;
}

}  // namespace feedfs
