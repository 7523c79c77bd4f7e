// Where an S3 store is and who we are to it, gathered from flags, the environment and ~/.aws, in that order.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "backends/sigv4.h"
#include "backends/source.h"
#include "backends/url.h"

namespace feedfs {

struct S3Config {
  enum class Addressing { kAuto, kPath, kVirtualHost };

  std::optional<Endpoint> endpoint;  // None for AWS itself.
  std::string region;
  Addressing addressing = Addressing::kAuto;
  std::string ca_bundle;
  std::optional<AwsCredentials> credentials;  // None for anonymous access.
  // For messages: where the credentials came from.
  std::string credentials_origin;
};

// Reads files, but touches no network.
Result<S3Config> LoadS3Config(const SourceOptions& options);

// Whether `region` can stand in a host name and a signature.
bool IsValidRegion(std::string_view region);

// The URL under which the keys of `bucket` lie.
Endpoint BucketEndpoint(const S3Config& config, const std::string& bucket, const std::string& region);

}  // namespace feedfs
