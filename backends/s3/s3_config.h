// Where an S3 store is and who we are to it, gathered from flags, the environment and ~/.aws, in that order.
#pragma once

#include <optional>
#include <string>

#include "backends/net/credentials.h"

namespace feedfs {

struct S3Config {
  enum class Addressing { kAuto, kPath, kVirtualHost };

  std::optional<Endpoint> endpoint;  // None for AWS itself.
  std::string region;
  Addressing addressing = Addressing::kAuto;
  bool requester_pays = false;
  bool is_foreign = false;  // Only an export names the endpoint, so requests are anonymous.
  HttpOptions http;
  CredentialProvider credentials = Always({});
};

// Reads files, but touches no network.
Result<S3Config> LoadS3Config(const SourceOptions& options);

// The URL under which the keys of `bucket` lie.
Endpoint BucketEndpoint(const S3Config& config, const std::string& bucket, const std::string& region);

}  // namespace feedfs
