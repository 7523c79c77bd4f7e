// Other processes: what /proc tells of them, and running one for its output.
#pragma once

#include <sys/types.h>

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/status.h"

namespace feedfs {

// The text of /proc/ID/status. Empty if it is gone or hidden.
std::string ReadProcessStatus(pid_t id);
// Empty if there is no such field.
std::string_view StatusField(std::string_view status, std::string_view name);

// Splits at spaces, minding quotes and backslashes as a shell does, but expands nothing. None if a quote is
// open.
std::optional<std::vector<std::string>> SplitCommand(std::string_view command);
// Runs `words` in `directory`, and returns up to 1 MiB of its standard output if it succeeds. It is killed
// after `timeout`, or on `stop`.
Result<std::string> RunForOutput(std::vector<std::string> words, const std::string& directory,
                                 Duration timeout, const std::stop_token& stop);

}  // namespace feedfs
