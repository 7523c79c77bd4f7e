// Chooses where AWS keys come from, in the order of Amazon's tools.
#pragma once

#include "backends/net/credentials.h"
#include "backends/s3/aws_hosts.h"
#include "backends/s3/aws_profile.h"

namespace feedfs {

struct AwsChain {
  AwsFiles files;
  std::string profile;
  bool profile_is_flag = false;  // Then the environment's keys are passed over.
  std::string region;
  AwsHosts hosts;
  bool store_is_aws = true;  // An instance's role is of no use to other stores.
};

// Fails at once for a mistake in the settings. The provider reads the files again each time, so keys that a
// tool rewrites there are picked up.
Result<CredentialProvider> FindAwsCredentials(const AwsChain& chain);

}  // namespace feedfs
