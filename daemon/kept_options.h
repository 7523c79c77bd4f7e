// How a successor comes by a mount's options. It parses the command line's words again, so that it may be of
// a later version. What they were resolved to is handed over too, since the files and pipes that they name
// may be gone.
#pragma once

#include "daemon/daemon.h"

namespace feedfs {

using ParseWords = std::function<Result<DaemonOptions>(const std::vector<std::string>& words)>;

// Once the dataset is loaded.
void KeepOptions(const Daemon& daemon, Handover& handover);
// It also changes to the directory where the mount was made, for relative paths in the environment.
Result<DaemonOptions> InheritOptions(Handover& handover, const ParseWords& parse);
// Keeps the lists of URLs that `dataset` reads by from going away.
void KeepLists(const Dataset& dataset, Handover& handover);

}  // namespace feedfs
