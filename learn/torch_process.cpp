#include "learn/torch_process.h"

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

Status TorchProcess::Spawn(std::vector<std::string> words) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return ErrnoStatus(errno, "cannot make a socket");
  socket_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  program_ = FindTorchProgram();
  words.insert(words.begin(), program_);
  // libtorch counts the host's cores, whatever the quota.
  if (CgroupLimits::Own().cores) setenv("OMP_NUM_THREADS", std::to_string(UsableCores()).c_str(), 0);
  Result<Subprocess> started =
      Subprocess::Start(words, {{theirs.get(), STDIN_FILENO}, {STDERR_FILENO, STDOUT_FILENO}});
  if (!started.ok())
    return NotFoundError(started.status().message() +
                         "; install the package feedfs-torch, or build it with: scripts/build feedfs-torch");
  process_.emplace(*std::move(started));
  return {};
}

Result<std::string> TorchProcess::Receive() {
  std::optional<std::string> answer = wire::Receive(socket_.get());
  if (answer && answer->front() == wire::kDone) return std::move(answer->erase(0, 1));
  if (answer) return InvalidError(answer->substr(1));
  const int result = process_->Wait().value_or(0);
  return IoError(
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
