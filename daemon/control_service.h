// What a daemon answers on its control socket. Arguments are in hexadecimal, and paths relative to the mount.
//
//   status        One line: the report that `feedfs status --json` prints.
//   warm PATH     A line of progress now and then, until one whose state is final. The fill ends if the asker
//                 goes away.
//   catalog PATH  One line, with a descriptor of the catalog that holds PATH: how to read from it.
//   forget NAME   One line, once the kernel has dropped what it knew of that view.
#pragma once

#include "daemon/daemon.h"
#include "dataset/control_socket.h"

namespace feedfs {

// For any thread.
void HandleControlRequest(const Daemon& daemon, const std::string& request,
                          const ControlConnection& connection);

}  // namespace feedfs
