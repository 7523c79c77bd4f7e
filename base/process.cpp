#include "base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"

namespace feedfs {

std::string ReadProcessStatus(pid_t id) {
  Result<std::string> status = ReadFile(fmt::format("/proc/{}/status", id), kMiB);
  return status.ok() ? *std::move(status) : "";
}

std::string_view StatusField(std::string_view status, std::string_view name) {
  const size_t at = status.find(fmt::format("\n{}:", name));
  if (at == std::string_view::npos) return {};
  status.remove_prefix(at + name.size() + 2);
  return Trim(status.substr(0, status.find('\n')));
}

char ProcessState(pid_t id) {
  const std::string status = ReadProcessStatus(id);
  const std::string_view state = StatusField(status, "State");
  return state.empty() ? '\0' : state.front();
}

const std::string& OwnProgram() {
  static const auto* const path = new std::string(ResolvePath("/proc/self/exe"));
  return *path;
}

std::string BootId() {
  Result<std::string> id = ReadFile("/proc/sys/kernel/random/boot_id", kKiB);
  return id.ok() ? *std::move(id) : "";
}

std::optional<std::vector<std::string>> SplitCommand(std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < command.size(); ++i) {
    const char c = command[i];
    if (quote == 0 && (c == ' ' || c == '\t')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const char next = i + 1 < command.size() ? command[i + 1] : '\0';
    if (c == '\\' && next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == '\\')))) {
      words.back() += command[++i];
    } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  return quote == 0 ? std::optional(words) : std::nullopt;
}

Result<Subprocess> Subprocess::Start(std::vector<std::string> words,
                                     std::initializer_list<std::pair<int, int>> redirects,
                                     const std::string& directory, std::string variable) {
  // posix_spawn has no action for this before glibc 2.29.
  if (access(directory.c_str(), X_OK) == 0 && ResolvePath(directory) != ResolvePath("."))
    words.insert(words.begin(), {"/bin/sh", "-c", R"(cd -P -- "$0" && exec "$@")", directory});
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::vector<char*> variables;
  if (!variable.empty()) variables.push_back(variable.data());  // Of two, the first counts.
  for (char** each = environ; *each != nullptr; ++each) variables.push_back(*each);
  variables.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [ours, theirs] : redirects) posix_spawn_file_actions_adddup2(&actions, ours, theirs);
  // The calling thread may have signals blocked, and feedfs ignores some. What nohup has ignored stays so.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  for (const int signal : {SIGPIPE, SIGTERM, SIGXFSZ}) sigaddset(&signals, signal);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  Subprocess child;
  const int error =
      posix_spawnp(&child.id_, arguments[0], &actions, &attributes, arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == EAGAIN) return IoError(kNoThread);
  if (error != 0) return ErrnoStatus(error, "cannot run " + words[0]);
  return child;
}

Subprocess::~Subprocess() {
  if (id_ != 0 && kill(id_, SIGKILL) == 0) Wait();
}

std::optional<int> Subprocess::Wait(bool block) {
  int result = 0;
  if (id_ == 0 || TEMP_FAILURE_RETRY(waitpid(id_, &result, block ? 0 : WNOHANG)) == 0) return std::nullopt;
  id_ = 0;
  return result;
}

Result<std::string> RunForOutput(const std::vector<std::string>& words, const std::string& directory,
                                 Duration timeout, const std::stop_token& stop) {
  FEEDFS_ASSIGN(const Fd output, OpenScratchFile(""));
  FEEDFS_ASSIGN(Subprocess child, Subprocess::Start(words, {{output.get(), STDOUT_FILENO}}, directory));
  std::optional<int> ended;
  for (const TimePoint deadline = Clock::now() + timeout; !(ended = child.Wait(false));) {
    if (stop.stop_requested() || Clock::now() >= deadline)
      return IoError("{} did not end within {}", words[0], FormatDuration(timeout));
    std::this_thread::sleep_for(5ms);
  }
  const int result = *ended;
  if (result == 0) return ReadFile(output.ProcPath(), kMiB);
  return IoError(WIFEXITED(result) ? fmt::format("{} exited with {}", words[0], WEXITSTATUS(result))
                                   : fmt::format("{} was ended by signal {}", words[0], WTERMSIG(result)));
}

}  // namespace feedfs
