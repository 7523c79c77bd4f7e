#include "fs/dying_process.h"

#include <fmt/core.h>

#include <cerrno>
#include <csignal>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

std::string_view Field(std::string_view status, std::string_view name) {
  const size_t at = status.find(fmt::format("\n{}:", name));
  if (at == std::string_view::npos) return {};
  status.remove_prefix(at + name.size() + 2);
  return Trim(status.substr(0, status.find('\n')));
}

uint64_t Signals(std::string_view status, std::string_view name) {
  return ParseUnsigned(Field(status, name), 16).value_or(0);
}

}  // namespace

bool StatusShowsDying(std::string_view status) {
  if (const std::string_view state = Field(status, "State");
      state.starts_with('Z') || state.starts_with('X')) {
    return true;
  }
  uint64_t survivable = Signals(status, "SigBlk") | Signals(status, "SigIgn") | Signals(status, "SigCgt");
  for (const int signal : {SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH}) {
    survivable |= uint64_t{1} << (signal - 1);
  }
  return ((Signals(status, "SigPnd") | Signals(status, "ShdPnd")) & ~survivable) != 0;
}

bool IsDying(pid_t thread) {
  const Result<std::string> status = ReadFile(fmt::format("/proc/{}/status", thread), kMiB);
  // /proc may hide other users' processes, but kill does not.
  return status.ok() ? StatusShowsDying(*status) : kill(thread, 0) != 0 && errno == ESRCH;
}

}  // namespace feedfs
