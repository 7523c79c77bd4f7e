// feedfs run: a job, with the lookahead, and with a mount that lasts as long as it does.
#pragma once

#include "daemon/launch.h"

namespace feedfs {

struct JobOptions {
  DaemonOptions mount;
  std::vector<std::string> job;
  mode_t umask = 0;  // The user's, which this process has replaced.
};

// Replaces this process with the job, which gets the lookahead. It mounts nothing.
[[noreturn]] void BecomeJob(const JobOptions& options);
// This process becomes the parent of both the daemon and the job, and exits as the job does. If either dies,
// the other is ended. It returns only as LaunchDaemon does.
Status RunJobOnMount(const JobOptions& options, const OnServing& on_serving);

}  // namespace feedfs
