#include "backends/s3/s3_config.h"

#include "backends/s3/aws_chain.h"
#include "backends/s3/aws_instance.h"
#include "base/text.h"

namespace feedfs {
namespace {

// A private network may reach only the S3 of its own region.
CredentialProvider InOwnRegion(CredentialProvider provider, const AwsInstance& instance) {
  return [provider = std::move(provider), instance,
          region = std::optional<std::string>()](CredentialContext context) mutable -> Result<Credential> {
    if (!region) region = instance.FetchRegion(context);
    context.region = *region;
    FEEDFS_ASSIGN(Credential keys, provider(context));
    keys.region = *region;
    return keys;
  };
}

}  // namespace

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
  const std::string region =
      FirstOf({options.region, GetEnv("AWS_REGION"), GetEnv("AWS_DEFAULT_REGION"), profile["region"]});
  config.region = FirstOf({region, "us-east-1"});
  config.hosts = {IsSwitchedOn(profile, "AWS_USE_FIPS_ENDPOINT"),
                  IsSwitchedOn(profile, "AWS_USE_DUALSTACK_ENDPOINT") ||
                      ToLower(profile["s3.use_dualstack_endpoint"]) == "true"};
  if (!IsValidRegion(config.region))
    return InvalidError("'{}' is not a region; give one such as --region us-east-1", config.region);
  if (profile["s3.addressing_style"] == "path") config.addressing = S3Config::Addressing::kPath;
  if (profile["s3.addressing_style"] == "virtual") config.addressing = S3Config::Addressing::kVirtualHost;
  FEEDFS_ASSIGN(config.http,
                HttpOptionsOf(options, FirstOf({GetEnv("AWS_CA_BUNDLE"), profile["ca_bundle"]})));
  config.is_foreign = config.endpoint ? !MayReceiveTokens(*config.endpoint, usual, options)
                                      : options.foreign_endpoint && !usual.empty() && usual != kAwsEndpoint;
  if (options.offline || config.is_foreign) return config;

  const bool is_aws = !config.endpoint || IsAmazons(config.endpoint->host);
  if (!options.no_sign_request) {
    FEEDFS_ASSIGN(config.credentials, FindAwsCredentials({files, name, !options.profile.empty(),
                                                          config.region, config.hosts, is_aws}));
  }
  if (region.empty() && is_aws) config.credentials = InOwnRegion(config.credentials, AwsInstance(profile));
  return config;
}

Endpoint BucketEndpoint(const S3Config& config, const BucketName& bucket, const std::string& region,
                        bool refuses_paths) {
  const char* kind = bucket.is_access_point ? "s3-accesspoint" : bucket.is_directory() ? "s3express" : "s3";
  Endpoint endpoint = config.endpoint
                          ? *config.endpoint
                          : Endpoint{"https", config.hosts.OfStorage(kind, region, bucket.zone), ""};
  // A dot in the name would not match the wildcard certificate.
  const bool fits_host = HasOnly(bucket.label, "abcdefghijklmnopqrstuvwxyz0123456789-");
  const bool needs_host = refuses_paths || bucket.is_access_point ||
                          (bucket.is_directory() && (!config.endpoint || IsAmazons(endpoint.host)));
  const bool automatic = config.addressing == S3Config::Addressing::kAuto;
  if (needs_host ||
      (automatic ? !config.endpoint && fits_host : config.addressing == S3Config::Addressing::kVirtualHost)) {
    endpoint.host = bucket.label + "." + endpoint.host;
  } else {
    endpoint.path += "/" + bucket.label;
  }
  return endpoint;
}

}  // namespace feedfs
