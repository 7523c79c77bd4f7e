// Ends a mount from another process.
#pragma once

#include "base/status.h"

namespace feedfs {

// Unless it is `lazy`, it returns once the daemon has saved what it downloaded, and exited.
Status UnmountAndWait(const std::string& point, bool lazy);

}  // namespace feedfs
