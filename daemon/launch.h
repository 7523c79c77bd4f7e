// Runs a Daemon in a process of its own, under a supervisor: this process, or a child that goes to the
// background.
#pragma once

#include "daemon/background.h"
#include "daemon/daemon.h"

namespace feedfs {

// Is called in the serving process once the mount serves, while that still has the terminal.
using OnServing = std::function<void(const Daemon& daemon)>;

// It returns in the first serving process, when that ends or fails. A parent exits once the child serves; or,
// given `run_job`, with what that returns. The child then leaves standard output alone, and ends with its
// parent.
Status LaunchDaemon(DaemonOptions options, const OnServing& on_serving,
                    const std::function<int(const Background& child)>& run_job = nullptr);

}  // namespace feedfs
