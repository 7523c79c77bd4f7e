#include "learn/model.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/text.h"
#include "learn/wire.h"
#include "views/npy.h"

namespace feedfs {
namespace {

std::string FindTorchProgram() {
  const std::string own = ResolvePath("/proc/self/exe");
  const std::string beside = own.substr(0, own.size() - NameOf(own).size()) + "feedfs-torch";
  return FirstOf({GetEnv("FEEDFS_TORCH"), access(beside.c_str(), X_OK) == 0 ? beside : "feedfs-torch"});
}

Result<Hash128> HashOfModel(const std::string& path) {
  const Result<Fd> file = OpenFile(path, O_RDONLY);
  const Result<Mapping> mapping = file.ok() ? Mapping::Of(*file) : file.status();
  if (mapping.ok()) return HashTo128(mapping->bytes());
  return Status(mapping.status().code(), fmt::format("cannot read the model {}; --model is a file, which "
                                                     "this makes: python -m feedfs export-model NAME -o FILE",
                                                     file.ok() ? path : file.status().message()));
}

}  // namespace

Status Model::Spawn(const std::string& path, const std::string& device) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return ErrnoStatus(errno, "cannot make a socket");
  socket_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  program_ = FindTorchProgram();
  const std::array<const char*, 5> arguments = {program_.c_str(), wire::kServe, path.c_str(), device.c_str(),
                                                nullptr};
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

Model::~Model() {
  if (process_ == 0) return;
  kill(process_, SIGKILL);  // It has nothing to finish.
  waitpid(process_, nullptr, 0);
}

Result<std::string> Model::Receive() {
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

Result<std::unique_ptr<Model>> Model::Start(const std::string& path, const std::string& device,
                                            const Preprocessing::Flags& flags) {
  FEEDFS_ASSIGN(const Hash128 file_hash, HashOfModel(path));
  std::unique_ptr<Model> model(new Model());
  FEEDFS_TRY(model->Spawn(path, device));
  FEEDFS_ASSIGN(const std::string greeting, model->Receive());
  const auto [device_name, settings] = SplitAt(greeting, '\n');
  model->device_ = device_name;
  FEEDFS_ASSIGN(model->preprocessing_, Preprocessing::From(settings, flags));
  model->identity_ = HashTo128(file_hash.ToHex() + model->preprocessing_.Describe());
  FEEDFS_ASSIGN(const std::string row, model->Embed(std::string(model->preprocessing_.bytes(), '\0')));
  model->width_ = row.size() / sizeof(float);
  if (model->width_ > 0 && model->width_ <= kWidestRow) return model;
  return Status(
      Code::kInvalid,
      fmt::format("the model gives {} for an image, and the limit is {}; export one that ends in pooling",
                  FormatCount(model->width_, "number"), FormatCount(kWidestRow)));
}

Result<std::string> Model::Embed(std::string_view images) {
  wire::BatchHeader batch{static_cast<int32_t>(images.size() / preprocessing_.bytes()), preprocessing_.side,
                          static_cast<int32_t>(preprocessing_.mean.size())};
  std::ranges::copy(preprocessing_.mean, batch.mean.begin());
  std::ranges::copy(preprocessing_.deviation, batch.deviation.begin());
  wire::Send(socket_.get(), {reinterpret_cast<const char*>(&batch), sizeof batch},
             images);  // A failure shows as a missing answer.
  FEEDFS_ASSIGN(std::string rows, Receive());
  if (width_ == 0 || rows.size() == batch.images * width_ * sizeof(float)) return rows;
  return Status(Code::kInvalid, "the width of the model's rows depends on the batch; give --batch-size 1");
}

}  // namespace feedfs
