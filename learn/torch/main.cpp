// feedfs-torch runs models for feedfs, as wire.h tells. It links nothing of feedfs's own.
#include <torch/version.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <iostream>

#include "learn/torch/common.h"

namespace feedfs {
namespace {

constexpr const char* kUsage = R"(Runs and trains models for feedfs.
Usage: feedfs-torch embed SOURCE --model MODEL -o FILE.npy
       feedfs-torch train FOLDER [--model resnet18]
These are the same as 'feedfs embed' and 'feedfs train', whose --help tells more.
)";

// The feedfs beside this program, or else on PATH, does the rest, and calls back.
int HandOver(char** arguments) {
  std::string own(PATH_MAX, '\0');
  own.resize(std::max<ssize_t>(0, readlink("/proc/self/exe", own.data(), own.size())));
  setenv("FEEDFS_TORCH", own.c_str(), 1);
  std::string name = "feedfs";
  arguments[0] = name.data();
  execv((own.substr(0, own.rfind('/') + 1) + name).c_str(), arguments);
  execvp(name.c_str(), arguments);
  std::cerr << "feedfs-torch: error: feedfs is not installed; put it on PATH\n";
  return 1;
}

}  // namespace
}  // namespace feedfs

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory would.
int main(int argc, char** argv) {
  const std::string command = argc > 1 ? argv[1] : "";
  if (command == "embed" || command == "train") return feedfs::HandOver(argv);
  if (command == feedfs::wire::kServe && argc == 4) {
    feedfs::ServeEmbeddings(argv[2], argv[3]);
  } else if (command == feedfs::wire::kTrain && argc == 7) {
    feedfs::ServeTraining({argv + 2, argv + argc});
  } else if (command == "--version") {
    std::cout << "feedfs-torch " FEEDFS_VERSION ", libtorch " TORCH_VERSION "\n";
  } else if (command == "--help" || command == "-h") {
    std::cout << feedfs::kUsage;
  } else {
    std::cerr << feedfs::kUsage;
    return 2;
  }
  return 0;
}
