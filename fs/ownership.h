// Whose a mount's files appear to be. The kernel enforces it.
#pragma once

#include <sys/types.h>
#include <unistd.h>

namespace feedfs {

struct Ownership {
  uid_t uid = getuid();
  gid_t gid = getgid();
  // As on a local disk that is mounted read-only, so that a copy is writable.
  mode_t file_mode = 0644;
  mode_t folder_mode = 0755;
  mode_t umask = 0;
};

}  // namespace feedfs
