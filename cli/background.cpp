#include "cli/background.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/log.h"
#include "base/text.h"

namespace feedfs {
namespace {

[[noreturn]] void WaitAndExit(pid_t child, const Fd& ready) {
  char byte = 0;
  if (TEMP_FAILURE_RETRY(read(ready.get(), &byte, 1)) == 1) _exit(0);
  int result = 0;
  waitpid(child, &result, 0);
  if (WIFSIGNALED(result))
    LogError(std::string("the daemon died while starting: ") + strsignal(WTERMSIG(result)));
  _exit(WIFEXITED(result) && WEXITSTATUS(result) != 0 ? WEXITSTATUS(result) : 1);
}

// A daemon that kept its caller's pipes or locks would keep the caller waiting.
void CloseInherited() {
  for (const std::string& name : NamesIn("/proc/self/fd")) {
    if (const auto fd = ParseUnsigned(name); fd > STDERR_FILENO) close(static_cast<int>(*fd));
  }
}

}  // namespace

Result<Background> Background::Fork() {
  CloseInherited();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return ErrnoStatus(errno, "cannot start the daemon");
  const Fd waiting(ends[0]);
  Background background;
  background.ready_ = Fd(ends[1]);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return ErrnoStatus(errno, "cannot start the daemon");
  if (child > 0) {
    background.ready_ = Fd();
    WaitAndExit(child, waiting);
  }
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(1);
  return background;
}

void Background::OutliveParent() { prctl(PR_SET_PDEATHSIG, 0); }

void Background::Detach() {
  setsid();
  (void)!chdir("/");
  (void)std::fflush(nullptr);
  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), fd);
  (void)!write(ready_.get(), "", 1);
  ready_ = Fd();
}

}  // namespace feedfs
