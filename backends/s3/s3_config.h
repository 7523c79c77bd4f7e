// Where an S3 store is and who we are to it, gathered from flags, the environment and ~/.aws, in that order.
#pragma once

#include <optional>
#include <string>

#include "backends/net/credentials.h"
#include "backends/s3/aws_hosts.h"

namespace feedfs {

struct S3Config {
  enum class Addressing { kAuto, kPath, kVirtualHost };

  std::optional<Endpoint> endpoint;  // None for AWS itself.
  std::string region;
  AwsHosts hosts;
  Addressing addressing = Addressing::kAuto;
  bool requester_pays = false;
  bool is_foreign = false;  // Only an export names the endpoint, so requests are anonymous.
  HttpOptions http;
  CredentialProvider credentials = Always({});
};

// Reads files, but touches no network.
Result<S3Config> LoadS3Config(const SourceOptions& options);

// The URL under which the keys of `bucket` lie. `refuses_paths` is what the store has said.
Endpoint BucketEndpoint(const S3Config& config, const BucketName& bucket, const std::string& region,
                        bool refuses_paths = false);

}  // namespace feedfs
