#include "backends/s3/s3_config.h"

#include "backends/s3/aws_chain.h"
#include "base/file.h"
#include "base/text.h"

namespace feedfs {

Result<S3Config> LoadS3Config(const SourceOptions& options) {
  const AwsFiles files;
  const std::string name =
      FirstOf({options.profile, GetEnv("AWS_PROFILE"), GetEnv("AWS_DEFAULT_PROFILE"), "default"});
  FEEDFS_ASSIGN(AwsProfiles profiles, files.Read(name));
  AwsProfile& profile = profiles[name];
  S3Config config{.requester_pays = options.requester_pays};

  const std::string usual = ConfiguredEndpoint(profiles, name, "s3");
  const std::string url = FirstOf({options.endpoint_url, usual});
  if (!url.empty() && url != kAwsEndpoint) {
    FEEDFS_ASSIGN(config.endpoint, ParseEndpoint(url));
  }
  config.region = FirstOf(
      {options.region, GetEnv("AWS_REGION"), GetEnv("AWS_DEFAULT_REGION"), profile["region"], "us-east-1"});
  if (!IsValidRegion(config.region))
    return InvalidError("'{}' is not a region; give one such as --region us-east-1", config.region);
  if (profile["s3.addressing_style"] == "path") config.addressing = S3Config::Addressing::kPath;
  if (profile["s3.addressing_style"] == "virtual") config.addressing = S3Config::Addressing::kVirtualHost;
  FEEDFS_ASSIGN(config.http,
                HttpOptionsOf(options, FirstOf({GetEnv("AWS_CA_BUNDLE"), profile["ca_bundle"]})));
  config.is_foreign = config.endpoint ? !MayReceiveTokens(*config.endpoint, usual, options)
                                      : options.foreign_endpoint && !usual.empty() && usual != kAwsEndpoint;
  if (options.offline || options.no_sign_request || config.is_foreign) return config;

  const Url host{.host = config.endpoint ? config.endpoint->host : "amazonaws.com"};
  const bool is_aws = host.IsInDomain("amazonaws.com") || host.IsInDomain("amazonaws.com.cn");
  FEEDFS_ASSIGN(config.credentials, FindAwsCredentials({files, name, !options.profile.empty(), config.region,
                                                        is_aws, ResolvePath(".")}));
  return config;
}

Endpoint BucketEndpoint(const S3Config& config, const std::string& bucket, const std::string& region) {
  Endpoint endpoint =
      config.endpoint ? *config.endpoint
                      : Endpoint{"https", AmazonsEndpoint("s3", region).substr(sizeof("https://") - 1), ""};
  // A dot in the name would not match the wildcard certificate.
  const bool fits_host = HasOnly(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-");
  const bool automatic = config.addressing == S3Config::Addressing::kAuto;
  if (automatic ? !config.endpoint && fits_host : config.addressing == S3Config::Addressing::kVirtualHost) {
    endpoint.host = bucket + "." + endpoint.host;
  } else {
    endpoint.path += "/" + bucket;
  }
  return endpoint;
}

}  // namespace feedfs
