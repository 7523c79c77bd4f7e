// The values of --uid, --gid and the modes.
#pragma once

#include <string>

#include "base/status.h"
#include "fs/ownership.h"

namespace feedfs {

// A name or a number.
Result<uid_t> ParseUser(const std::string& text);
Result<gid_t> ParseGroup(const std::string& text);
// In octal, with or without a leading 0.
Result<mode_t> ParseMode(const std::string& text);

}  // namespace feedfs
