#include "backends/s3_config.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <initializer_list>

#include "backends/aws_profile.h"
#include "base/file.h"
#include "base/text.h"

namespace feedfs {
namespace {

std::string FirstOf(std::initializer_list<std::string> choices) {
  for (const std::string& choice : choices) {
    if (!Trim(choice).empty()) return std::string(Trim(choice));
  }
  return "";
}

std::string AwsFile(const char* variable, const std::string& name) {
  return ExpandTilde(FirstOf({GetEnv(variable), "~/.aws/" + name}));
}

// The settings of one profile from both files. Only a profile that was asked for by name has to exist.
Result<AwsProfile> LoadProfile(const std::string& asked_for) {
  const std::string name = FirstOf({asked_for, "default"});
  const std::string credentials_file = AwsFile("AWS_SHARED_CREDENTIALS_FILE", "credentials");
  const std::string config_file = AwsFile("AWS_CONFIG_FILE", "config");
  AwsProfile merged;
  bool found = false;
  for (const std::string& path : {credentials_file, config_file}) {
    FEEDFS_ASSIGN(AwsProfiles profiles, ReadAwsProfiles(path));
    found = found || profiles.contains(name);
    merged.merge(profiles[name]);
  }
  if (!found && name != "default") {
    return Status(Code::kInvalid,
                  fmt::format("there is no profile '{}' in {} or {}; check --profile and AWS_PROFILE", name,
                              credentials_file, config_file));
  }
  return merged;
}

Status SetCredentials(AwsCredentials keys, std::string origin, S3Config& config) {
  if (keys.access_key_id.empty() || keys.secret_access_key.empty()) {
    return {Code::kInvalid,
            fmt::format("{} has only one of the access key and its secret; set both", origin)};
  }
  // They go into headers, where a line break would start another.
  const std::string sent = keys.access_key_id + keys.session_token;
  if (!std::ranges::all_of(sent, [](unsigned char c) { return c > ' ' && c < 0x7f; })) {
    return {Code::kInvalid,
            fmt::format("the access key or session token in {} holds a space, a line break or "
                        "a character outside ASCII; copy it again",
                        origin)};
  }
  config.credentials = std::move(keys);
  config.credentials_origin = std::move(origin);
  return {};
}

Status FindCredentials(const SourceOptions& options, const std::string& profile_name, AwsProfile& profile,
                       S3Config& config) {
  AwsCredentials keys{FirstOf({GetEnv("AWS_ACCESS_KEY_ID")}), FirstOf({GetEnv("AWS_SECRET_ACCESS_KEY")}),
                      FirstOf({GetEnv("AWS_SESSION_TOKEN")})};
  if (options.profile.empty() && !(keys.access_key_id + keys.secret_access_key).empty()) {
    return SetCredentials(keys, "the environment (AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY)", config);
  }
  const std::string origin = fmt::format("profile '{}'", FirstOf({profile_name, "default"}));
  keys = {profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"]};
  const bool has_keys = !(keys.access_key_id + keys.secret_access_key).empty();
  for (const std::string setting : {"role_arn", "sso_session", "sso_start_url", "credential_process"}) {
    if (profile[setting].empty() || (has_keys && setting == "credential_process")) continue;
    return {Code::kInvalid, fmt::format("{} uses {}, but feedfs reads only keys; put them in the environment "
                                        "with eval \"$(aws configure export-credentials --profile {} "
                                        "--format env)\", and give feedfs no --profile",
                                        origin, setting, ShellQuote(FirstOf({profile_name, "default"})))};
  }
  return has_keys ? SetCredentials(keys, origin, config) : Status();
}

}  // namespace

bool IsValidRegion(std::string_view region) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  return !region.empty() && region.size() < 64 && std::ranges::all_of(region, allowed);
}

Result<S3Config> LoadS3Config(const SourceOptions& options) {
  const std::string profile_name = FirstOf({options.profile, GetEnv("AWS_PROFILE")});
  FEEDFS_ASSIGN(AwsProfile profile, LoadProfile(profile_name));
  S3Config config;

  const std::string url =
      FirstOf({options.endpoint_url, GetEnv("AWS_ENDPOINT_URL_S3"), GetEnv("AWS_ENDPOINT_URL"),
               profile["s3.endpoint_url"], profile["endpoint_url"]});
  if (!url.empty() && url != kAwsEndpoint) {
    FEEDFS_ASSIGN(config.endpoint, ParseEndpoint(url));
  }
  config.region = FirstOf(
      {options.region, GetEnv("AWS_REGION"), GetEnv("AWS_DEFAULT_REGION"), profile["region"], "us-east-1"});
  if (!IsValidRegion(config.region)) {
    return Status(Code::kInvalid,
                  fmt::format("'{}' is not a region; give one such as --region us-east-1", config.region));
  }
  if (profile["s3.addressing_style"] == "path") config.addressing = S3Config::Addressing::kPath;
  if (profile["s3.addressing_style"] == "virtual") config.addressing = S3Config::Addressing::kVirtualHost;
  if (options.offline) return config;

  const std::string bundle = FirstOf({options.ca_bundle, GetEnv("AWS_CA_BUNDLE"), profile["ca_bundle"],
                                      GetEnv("CURL_CA_BUNDLE"), GetEnv("SSL_CERT_FILE")});
  if (!bundle.empty() && (!config.endpoint || config.endpoint->scheme == "https")) {
    config.ca_bundle = ResolvePath(bundle);
    if (const Result<Fd> file = OpenFile(config.ca_bundle, O_RDONLY); !file.ok()) {
      return Status(Code::kInvalid,
                    fmt::format("cannot read the CA bundle {}; check --ca-bundle and AWS_CA_BUNDLE",
                                file.status().message()));
    }
  }
  if (!options.no_sign_request) FEEDFS_TRY(FindCredentials(options, profile_name, profile, config));
  return config;
}

Endpoint BucketEndpoint(const S3Config& config, const std::string& bucket, const std::string& region) {
  const std::string domain = region.starts_with("cn-") ? "amazonaws.com.cn" : "amazonaws.com";
  Endpoint endpoint =
      config.endpoint.value_or(Endpoint{"https", fmt::format("s3.{}.{}", region, domain), ""});
  // A dot in the name would not match the wildcard certificate.
  const bool fits_host =
      bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  const bool automatic = config.addressing == S3Config::Addressing::kAuto;
  if (automatic ? !config.endpoint && fits_host : config.addressing == S3Config::Addressing::kVirtualHost) {
    endpoint.host = bucket + "." + endpoint.host;
  } else {
    endpoint.path += "/" + bucket;
  }
  return endpoint;
}

}  // namespace feedfs
