// Runs a Daemon as a process: in this one, or in a child that goes to the background.
#pragma once

#include "daemon/background.h"
#include "daemon/daemon.h"

namespace feedfs {

// Is called in the daemon's process once the mount serves, while that still has the terminal.
using OnServing = std::function<void(const Daemon& daemon)>;

// It returns in the daemon's process, when that ends or fails. A parent exits once the child serves; or,
// given `supervise`, with what that returns. The child then leaves standard output alone, and ends with its
// parent.
Status LaunchDaemon(const DaemonOptions& options, const OnServing& on_serving,
                    const std::function<int(const Background& child)>& supervise = nullptr);

}  // namespace feedfs
