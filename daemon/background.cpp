#include "daemon/background.h"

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

// They lack FD_CLOEXEC, which all of feedfs's own have.
std::vector<Fd> InheritedDescriptors() {
  std::vector<Fd> inherited;
  for (const std::string& name : NamesIn("/proc/self/fd")) {
    const int fd = static_cast<int>(ParseUnsigned(name).value_or(0));
    if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0) inherited.emplace_back(fd);
  }
  return inherited;
}

}  // namespace

Result<Background> Background::Fork() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return ErrnoStatus(errno, "cannot start the daemon");
  const pid_t parent = getpid();
  Background background;
  background.child_ = fork();
  const int error = errno;
  background.ready_ = Fd(ends[background.child_ == 0 ? 1 : 0]);
  close(ends[background.child_ == 0 ? 0 : 1]);
  if (background.child_ < 0)
    return IoError(ErrnoStatus(error, "cannot start the daemon").message() +
                   "; raise ulimit -u, or the container's limit on processes");
  if (background.child_ > 0) return background;
  background.inherited_ = InheritedDescriptors();
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  (void)std::signal(SIGTERM, SIG_DFL);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(1);
  return background;
}

int Background::AwaitChild() const {
  char byte = 0;
  if (TEMP_FAILURE_RETRY(read(ready_.get(), &byte, 1)) == 1) return 0;
  int result = 0;
  waitpid(child_, &result, 0);
  if (WIFSIGNALED(result))
    LogError(std::string("the daemon died while starting: ") + strsignal(WTERMSIG(result)));
  return WIFEXITED(result) && WEXITSTATUS(result) != 0 ? WEXITSTATUS(result) : 1;
}

void Background::OutliveParent() { prctl(PR_SET_PDEATHSIG, 0); }

void Background::EndOnlyWithParent() {
  prctl(PR_SET_PDEATHSIG, SIGHUP);
  (void)std::signal(SIGTERM, SIG_IGN);
}

void Background::Detach() {
  // A daemon that kept its caller's pipes or locks would keep the caller waiting.
  inherited_.clear();
  setsid();
  (void)!chdir("/");
  (void)std::fflush(nullptr);
  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), fd);
  (void)!write(ready_.get(), "", 1);
  ready_ = Fd();
}

}  // namespace feedfs
