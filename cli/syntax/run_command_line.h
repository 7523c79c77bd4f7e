// Parses the command line, and runs the command.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "cli/secret_words.h"

namespace feedfs {

// Returns the exit status. `job` is what follows "--" after "run".
int RunCommandLine(const SecretWords& typed, std::vector<std::string> job, mode_t users_umask);

}  // namespace feedfs
