#include "base/helper_process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/path.h"
#include "base/text.h"
#include "base/wire.h"

namespace feedfs {

Status HelperProcess::Spawn(const std::string& name, const char* variable,
                            std::vector<std::string> arguments) {
  std::optional<std::array<Fd, 2>> ends = MakeSocketPair();
  if (!ends) return ErrnoStatus(errno, "cannot make a socket");
  socket_ = std::move(ends->front());
  const Fd& theirs = ends->back();
  const std::string beside = std::string(FolderOf(OwnProgram())) + name;
  program_ = FirstOf({GetEnv(variable), access(beside.c_str(), X_OK) == 0 ? beside : name});
  arguments.insert(arguments.begin(), program_);
  Result<Subprocess> started =
      Subprocess::Start(arguments, {{theirs.get(), STDIN_FILENO}, {STDERR_FILENO, STDOUT_FILENO}});
  if (!started.ok()) {
    return IoError("{0}; install feedfs with pip, or the package {1}, or build it with: scripts/build {1}",
                   started.status().message(), name);
  }
  process_.emplace(*std::move(started));
  return {};
}

void HelperProcess::Send(std::string_view head, std::string_view body) const {
  wire::Send(socket_.get(), head, body);
}

Result<std::string> HelperProcess::Receive(std::string_view if_killed) {
  std::optional<std::string> message = wire::Receive(socket_.get());
  if (message && message->front() == wire::kUnusable) return IoError(message->substr(1));
  if (message) return *std::move(message);
  const int result = process_->Wait().value_or(0);
  if (WIFSIGNALED(result))
    return IoError("{} died ({}); {}", program_, strsignal(WTERMSIG(result)), if_killed);
  return IoError("{} ended with status {}; check that it runs, and has the --version of feedfs", program_,
                 WEXITSTATUS(result));
}

}  // namespace feedfs
