#include "fs/own_namespace.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/file.h"

namespace feedfs {
namespace {

constexpr uint32_t kMountCapability = 1U << CAP_SYS_ADMIN;

using Capabilities = std::array<__user_cap_data_struct, 2>;

bool CallWithCapabilities(long call, Capabilities& capabilities) {
  __user_cap_header_struct self{_LINUX_CAPABILITY_VERSION_3, 0};
  return syscall(call, &self, capabilities.data()) == 0;
}

bool Tell(const char* file, std::string_view text) {
  const Fd opened(open(file, O_WRONLY | O_CLOEXEC));
  return opened.valid() && write(opened.get(), text.data(), text.size()) == std::ssize(text);
}

// These two leave errno if they fail.
bool Enter() {
  const std::string user = fmt::format("{0} {0} 1", geteuid());
  const std::string group = fmt::format("{0} {0} 1", getegid());
  Capabilities kept = {{{.effective = kMountCapability, .permitted = kMountCapability}}};
  return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && Tell("/proc/self/uid_map", user) &&
         Tell("/proc/self/setgroups", "deny") && Tell("/proc/self/gid_map", group) &&
         CallWithCapabilities(SYS_capset, kept);
}

bool MountOnTrial() {
  const std::string options = fmt::format("fd={},rootmode=40000,user_id={},group_id={}",
                                          open("/dev/fuse", O_RDWR | O_CLOEXEC), geteuid(), getegid());
  return mount("trial", "/dev", "fuse", MS_NOSUID | MS_NODEV, options.c_str()) == 0;
}

Status Refusal(int error) {
  return DeniedError(
      "the kernel allows this user no mount in a namespace ({}); that takes Linux 4.18, and {}",
      strerror(error),
      error == ENOSPC
          ? "the sysctl user.max_user_namespaces above 0"
          : "kernel.unprivileged_userns_clone=1 or kernel.apparmor_restrict_unprivileged_userns=0 where "
            "those sysctls exist");
}

}  // namespace

bool HasRightToMount() {
  Capabilities held{};
  return CallWithCapabilities(SYS_capget, held) && (held[0].effective & kMountCapability) != 0;
}

Status CheckOwnNamespace() {
  const pid_t child = fork();
  if (child == 0) _exit(Enter() && MountOnTrial() ? 0 : errno);
  int result = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &result, 0)) < 0)
    return ErrnoStatus(errno, "cannot try a namespace");
  return result == 0 ? Status() : Refusal(WIFEXITED(result) ? WEXITSTATUS(result) : EPERM);
}

Status EnterOwnNamespace() { return Enter() ? Status() : Refusal(errno); }

}  // namespace feedfs
