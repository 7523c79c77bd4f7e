#include "fs/dying_process.h"

#include <cerrno>
#include <csignal>

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

uint64_t Signals(std::string_view status, std::string_view name) {
  return ParseUnsigned(StatusField(status, name), 16).value_or(0);
}

}  // namespace

bool StatusShowsDying(std::string_view status) {
  if (const std::string_view state = StatusField(status, "State");
      state.starts_with('Z') || state.starts_with('X')) {
    return true;
  }
  uint64_t survivable = Signals(status, "SigBlk") | Signals(status, "SigIgn") | Signals(status, "SigCgt");
  for (const int signal : {SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH})
    survivable |= uint64_t{1} << (signal - 1);
  return ((Signals(status, "SigPnd") | Signals(status, "ShdPnd")) & ~survivable) != 0;
}

// NSpid has this process's id in each namespace from /proc's inwards, so one id means that /proc is ours.
bool HasOwnProc() {
  const Result<std::string> status = ReadFile("/proc/self/status", kMiB);
  return status.ok() && !Has(StatusField(*status, "NSpid"), '\t');
}

bool IsDying(pid_t thread) {
  const std::string status = ReadProcessStatus(thread);
  // /proc may hide other users' processes, but kill does not.
  return !status.empty() ? StatusShowsDying(status) : kill(thread, 0) != 0 && errno == ESRCH;
}

}  // namespace feedfs
