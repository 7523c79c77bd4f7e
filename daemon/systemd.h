// For a unit of Type=notify.
#pragma once

namespace feedfs {

// Does nothing unless NOTIFY_SOCKET is set.
void TellSystemdReady();

}  // namespace feedfs
