#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/limits.h"
#include "base/log.h"
#include "base/process.h"
#include "base/units.h"
#include "cli/syntax/run_command_line.h"

namespace feedfs {
namespace {

void PrepareProcess() {
  (void)OwnProgram();
  // A file-size limit is to be a failed write, like a full disk.
  (void)std::signal(SIGXFSZ, SIG_IGN);
  // If it is ignored, no child can be waited for.
  (void)std::signal(SIGCHLD, SIG_DFL);
  // If a standard stream is closed, the next file opened would take its place, and be written over.
  int fd = 0;
  while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO) {
  }
  close(fd);
}

}  // namespace
}  // namespace feedfs

int main(int argc, char** argv) {
  try {
    feedfs::PrepareProcess();
    char** const end = argv + argc;
    // A job's words are its own.
    char** const dashes =
        argc > 1 && std::string_view(argv[1]) == "run" ? std::find(argv, end, std::string_view("--")) : end;
    std::vector<std::string> job(dashes == end ? end : dashes + 1, end);
    return feedfs::RunCommandLine(feedfs::SecretWords({argv, dashes}), std::move(job), umask(077));
  } catch (const std::bad_alloc&) {
    feedfs::LogError("out of memory, of which this process may use " +
                     feedfs::FormatSize(feedfs::UsableMemory()) +
                     "; raise its limit (ulimit -v, or the container's), or give a smaller source or table");
    return EXIT_FAILURE;
  } catch (const std::exception& error) {
    feedfs::LogError(error.what());
    return EXIT_FAILURE;
  }
}
