#include "fs/fusermount.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>

#include "base/line_socket.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

// Conda's and other users' own builds do not.
bool GainsPrivilege(const std::string& program) {
  struct stat info {};
  struct statvfs disk {};
  if (stat(program.c_str(), &info) != 0 || statvfs(program.c_str(), &disk) != 0) return false;
  const bool is_setuid = (info.st_mode & S_ISUID) != 0 && info.st_uid == 0;
  return (disk.f_flag & ST_NOSUID) == 0 &&
         (is_setuid || getxattr(program.c_str(), "security.capability", nullptr, 0) > 0);
}

Status RunFusermount(std::vector<std::string> words, int socket) {
  FEEDFS_ASSIGN(const Fd output, OpenScratchFile(""));
  FEEDFS_ASSIGN(Subprocess child,
                Subprocess::Start(std::move(words), {{output.get(), STDERR_FILENO}, {socket, STDIN_FILENO}},
                                  "", "_FUSE_COMMFD=0"));
  if (child.Wait() == 0) return {};
  FEEDFS_ASSIGN(const std::string said, ReadFile(output.ProcPath(), kMiB));
  return IoError(std::string(Trim(said)));
}

}  // namespace

Result<std::string> FindFusermount() {
  if (prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) == 0) {
    return DeniedError(
        "no process here has the right to mount; start the container with --device /dev/fuse --cap-add "
        "SYS_ADMIN --security-opt apparmor=unconfined, or mount on the host and bind that in");
  }
  if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1) {
    return DeniedError(
        "fusermount3 cannot work here, since setuid programs are turned off; ask the administrator to start "
        "jobs without no_new_privs");
  }
  const std::string path = GetEnv("PATH") + ":/usr/bin:/bin";
  for (const char* name : {"fusermount3", "fusermount"}) {
    for (const std::string_view folder : Split(path, ':')) {
      std::string program = fmt::format("{}/{}", folder, name);
      if (access(program.c_str(), X_OK) == 0 && GainsPrivilege(program)) return program;
    }
  }
  return NotFoundError(
      "there is no fusermount3 or fusermount that is setuid root; ask the administrator to install the "
      "package fuse3");
}

Result<Fd> MountWithFusermount(const std::string& program, const std::string& point,
                               const std::string& options) {
  std::optional<std::array<Fd, 2>> ends = MakeSocketPair();
  if (!ends) return ErrnoStatus(errno, "cannot make a socket");
  LineSocket ours(std::move(ends->front()));
  const Status ran = RunFusermount({program, "-o", options, "--", point}, ends->back().get());
  if (!ran.ok()) return ran.Wrap("cannot mount on " + point + ": ");
  // It sends a byte, and no line.
  (void)ours.Receive(false);
  if (Fd device = ours.TakeDescriptor(); device.valid()) return device;
  return IoError("{} has passed on no device; raise ulimit -n", program);
}

Status UnmountWithFusermount(const std::string& program, const std::string& point, bool lazy) {
  return RunFusermount({program, lazy ? "-uz" : "-u", "--", point}, STDIN_FILENO);
}

}  // namespace feedfs
