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
// As for Amazon's tools, a file that does not exist or may not be read has no profiles.
Result<AwsProfiles> ReadAwsProfiles(const std::string& path);

// A setting that AwsFiles adds to a profile whose keys are in the config file, and not in the other.
inline constexpr const char* kHasKeysInConfig = "keys in config";

// The user's two files. Their paths are resolved at once, since a daemon leaves its directory.
class AwsFiles {
 public:
  AwsFiles();
  // Both, merged. Fails if `profile` is not the default one and is in neither.
  Result<AwsProfiles> Read(const std::string& profile) const;

 private:
  std::string credentials_;
  std::string config_;
};

// The URL that the environment or `profile` gives to a service such as "s3" or "sso_oidc", or "".
// Unless `generic`, only an endpoint that was set for this very service counts.
std::string ConfiguredEndpoint(AwsProfiles& profiles, const std::string& profile, const std::string& service,
                               bool generic = true);
// The one that `profile` itself gives.
std::string EndpointInProfile(AwsProfiles& profiles, const std::string& profile, const std::string& service,
                              bool generic = true);
// Whether the variable, or else the profile's setting of its name without AWS_, is true.
bool IsSwitchedOn(AwsProfile& profile, const char* variable);

}  // namespace feedfs
