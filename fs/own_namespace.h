// Mounting with no privilege, in a user and a mount namespace of one's own. Only the process that makes them,
// and those that it starts, see the mount.
#pragma once

#include "base/status.h"

namespace feedfs {

// Whether this process can call mount(2) itself, as root can.
bool HasRightToMount();
// Tries it in a child, since some machines allow the namespace and then refuse the mount.
Status CheckOwnNamespace();
// For a process with one thread. It keeps its user and group, and gains no right but that to mount, which
// the programs that it runs do not inherit.
Status EnterOwnNamespace();

}  // namespace feedfs
