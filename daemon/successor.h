// A serving process other than a mount's first.
#pragma once

#include "daemon/kept_options.h"

namespace feedfs {

// For a process that a supervisor has started. It serves until the mount ends or it is replaced.
[[noreturn]] void RunSuccessor(const ParseWords& parse);

}  // namespace feedfs
