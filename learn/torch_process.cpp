#include "learn/torch_process.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/cores.h"
#include "base/limits.h"
#include "base/path.h"
#include "base/text.h"
#include "learn/wire.h"

namespace feedfs {
namespace {

std::string FindTorchProgram() {
  const std::string own = ResolvePath("/proc/self/exe");
  const std::string beside = std::string(FolderOf(own)) + "feedfs-torch";
  return FirstOf({GetEnv("FEEDFS_TORCH"), access(beside.c_str(), X_OK) == 0 ? beside : "feedfs-torch"});
}

}  // namespace

Status TorchProcess::Spawn(const std::vector<std::string>& words) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return ErrnoStatus(errno, "cannot make a socket");
  socket_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  program_ = FindTorchProgram();
  std::vector<const char*> arguments = {program_.c_str()};
  for (const std::string& word : words) arguments.push_back(word.c_str());
  arguments.push_back(nullptr);
  // libtorch counts the host's cores, whatever the quota.
  if (CgroupLimits::Own().cores) setenv("OMP_NUM_THREADS", std::to_string(UsableCores()).c_str(), 0);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const int error =
      posix_spawnp(&process_, arguments[0], &actions, nullptr, const_cast<char**>(arguments.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return {};
  process_ = 0;
  return {Code::kNotFound,
          ErrnoStatus(error, "cannot run " + program_).message() +
              "; install the package feedfs-torch, or build it with: scripts/build feedfs-torch"};
}

TorchProcess::~TorchProcess() {
  if (process_ == 0) return;
  kill(process_, SIGKILL);  // It has nothing to finish.
  waitpid(process_, nullptr, 0);
}

Result<std::string> TorchProcess::Receive() {
  std::optional<std::string> answer = wire::Receive(socket_.get());
  if (answer && answer->front() == wire::kDone) return std::move(answer->erase(0, 1));
  if (answer) return Status(Code::kInvalid, answer->substr(1));
  int result = 0;
  waitpid(std::exchange(process_, 0), &result, 0);
  return Status(
      Code::kIo,
      WIFSIGNALED(result)
          ? fmt::format("{} died ({}); if memory is short, lower --batch-size", program_,
                        strsignal(WTERMSIG(result)))
          : fmt::format("{} ended with status {}; check that it runs, and has the --version of feedfs",
                        program_, WEXITSTATUS(result)));
}

void TorchProcess::Send(const Preprocessing& steps, std::string_view images, std::string_view labels) const {
  wire::BatchHeader batch{static_cast<int32_t>(images.size() / steps.bytes()), steps.side,
                          static_cast<int32_t>(steps.mean.size())};
  std::ranges::copy(steps.mean, batch.mean.begin());
  std::ranges::copy(steps.deviation, batch.deviation.begin());
  wire::Send(socket_.get(), std::string(reinterpret_cast<const char*>(&batch), sizeof batch).append(labels),
             images);
}

}  // namespace feedfs
