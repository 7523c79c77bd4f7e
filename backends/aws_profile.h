// Reads the INI dialect of ~/.aws/config and ~/.aws/credentials.
//
// Debian's INI libraries do not fit it: inih cuts section names at 49 bytes, which generated profile names
// pass, and the others reject its indented sub-settings.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/status.h"

namespace feedfs {

// By lower-case name. A sub-setting is named "parent.child", as in "s3.addressing_style".
using AwsProfile = std::map<std::string, std::string>;
// By profile name, with any "profile " before it removed.
using AwsProfiles = std::map<std::string, AwsProfile>;

// Errors give a line's number and never its text, which may be a secret.
Result<AwsProfiles> ParseAwsProfiles(std::string_view text);
// A file that does not exist has no profiles.
Result<AwsProfiles> ReadAwsProfiles(const std::string& path);

}  // namespace feedfs
