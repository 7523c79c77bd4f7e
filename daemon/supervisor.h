// The process that keeps a mount alive. It holds what the serving process hands over, the FUSE device above
// all, and starts a successor when that process dies or hangs, or a command asks for one.
//
// It has one thread and reads no data. Since it outlasts upgrades, the lines that it exchanges with a serving
// process, beside those of base/handover.h, may only be added to:
//
//   to it     serve               It is started because there is no other.
//             restart | refresh   A command has asked for it. With `refresh` comes the asker's stderr.
//             go RESTARTS CRASHES It has the items as they are now, and nobody else serves.
//             release             A successor is ready.
//   from it   ready               It asks for `go`.
//             alive               Some times a second, unless it is stuck.
//             serving             It has taken over.
//             released            It no longer touches the device or the items.
//             ending              It ends the mount. The answer is a hang-up, once the items are let go.
//             report TEXT         For the asker.
//             failed HEX          Why it is about to exit.
//
// A command sends `restart HEX`, with a program's path, or `refresh`, with its stderr. It gets any reports,
// and then `done` or `failed HEX`.
#pragma once

#include <functional>
#include <string>

#include "base/file.h"

namespace feedfs {

// A successor is run as `feedfs __serve MOUNTPOINT`, with its socket as this descriptor.
inline constexpr std::string_view kSuccessorCommand = "__serve";
inline constexpr int kSuccessorSocket = 3;
// The exit status of a serving process that has met a damaged cache index, and dropped it.
inline constexpr int kDroppedIndex = 75;

// Items that it uses itself: the path of the log, and the socket on which commands ask.
inline constexpr std::string_view kLogKey = "log";
inline constexpr std::string_view kRequestsKey = "requests";

// Forks the first serving process, and returns only in that, with its socket. This process exits as the mount
// ends. It calls `on_serving` when the first one serves.
Result<Fd> Supervise(const std::string& point, const std::function<void()>& on_serving);

}  // namespace feedfs
