// Mounting, for a command that goes on beside the daemon.
#pragma once

#include <functional>

#include "cli/commands.h"
#include "daemon/background.h"

namespace feedfs {

// Forks the daemon, which leaves standard output alone and ends with this process or on SIGHUP. This process
// exits with what `then` returns, unless it fails before the fork.
Status MountThen(const MountArguments& arguments, const std::function<int(const Background& daemon)>& then);

}  // namespace feedfs
