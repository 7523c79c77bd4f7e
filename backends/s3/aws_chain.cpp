#include "backends/s3/aws_chain.h"

#include <set>

#include "backends/s3/aws_instance.h"
#include "backends/s3/aws_services.h"
#include "base/path.h"
#include "base/text.h"

namespace feedfs {
namespace {

Result<CredentialProvider> FixedKeys(Credential keys) {
  if (keys.id.empty() || keys.secret.empty())
    return InvalidError(keys.origin + " has only one of the access key and its secret; set both");
  // They go into headers, where a line break would start another.
  if (IsHeaderWord(keys.id + keys.token)) return Always(std::move(keys));
  return InvalidError(
      "the access key or session token in {} holds a space, a line break or "
      "a character outside ASCII; copy it again",
      keys.origin);
}

Credential KeysInEnvironment() {
  return {FirstOf({GetEnv("AWS_ACCESS_KEY_ID")}), FirstOf({GetEnv("AWS_SECRET_ACCESS_KEY")}),
          FirstOf({GetEnv("AWS_SESSION_TOKEN"), GetEnv("AWS_SECURITY_TOKEN")}), 0,
          "the environment (AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY)"};
}

bool HasKeys(const Credential& keys) { return !(keys.id + keys.secret).empty(); }

// Walks the settings as they are now.
class Chooser {
 public:
  Chooser(const AwsChain& chain, AwsProfiles profiles) : chain_(chain), profiles_(std::move(profiles)) {}

  Result<CredentialProvider> Choose() {
    if (!chain_.profile_is_flag && HasKeys(KeysInEnvironment())) return FixedKeys(KeysInEnvironment());
    const std::string token_file = GetEnv("AWS_WEB_IDENTITY_TOKEN_FILE");
    if (!chain_.profile_is_flag && !token_file.empty() && profiles_[chain_.profile]["role_arn"].empty()) {
      if (GetEnv("AWS_ROLE_ARN").empty())
        return InvalidError("AWS_WEB_IDENTITY_TOKEN_FILE is set without AWS_ROLE_ARN; set both");
      AwsProfile settings = {{"role_arn", GetEnv("AWS_ROLE_ARN")},
                             {"role_session_name", GetEnv("AWS_ROLE_SESSION_NAME")}};
      return WebIdentity(RoleOf(settings, "the web identity in AWS_ROLE_ARN"), token_file);
    }
    FEEDFS_ASSIGN(CredentialProvider provider, OfProfile(chain_.profile));
    if (provider) return provider;
    if (IsInContainer()) return {FetchContainerKeys};
    const AwsInstance instance(profiles_[chain_.profile]);
    if (instance.is_disabled() || (!chain_.store_is_aws && !instance.is_named())) return Always({});
    return {[instance](const CredentialContext& context) -> Result<Credential> {
      // No answer, or no role, is how a machine shows that it has none.
      Result<Credential> keys = instance.FetchKeys(context);
      const Code code = keys.status().code();
      if (keys.ok() || code == Code::kUnavailable) return keys;
      return Credential{.is_guess = !context.insistent,
                        .hint = code == Code::kDenied ? keys.status().message() : ""};
    }};
  }

 private:
  // Empty if the profile says nothing of credentials.
  Result<CredentialProvider> OfProfile(const std::string& name) {
    AwsProfile& profile = profiles_[name];
    const std::string origin = fmt::format("profile '{}'", name);
    const Credential keys{profile["aws_access_key_id"], profile["aws_secret_access_key"],
                          FirstOf({profile["aws_session_token"], profile["aws_security_token"]}), 0, origin};
    // As the source of a role, which may be its own, a profile's keys come first.
    if (!visited_.empty() && HasKeys(keys)) return FixedKeys(keys);
    if (!visited_.insert(name).second)
      return InvalidError(origin + " is its own source_profile, and has no keys; name another");
    if (!profile["role_arn"].empty()) return Role(profile, origin);
    if (!profile["sso_account_id"].empty() || !profile["sso_role_name"].empty()) return Sso(profile, origin);
    const std::string command = profile["credential_process"];
    if (HasKeys(keys) && (command.empty() || !profile.contains(kHasKeysInConfig))) return FixedKeys(keys);
    if (!command.empty()) {
      return {[command, origin](const CredentialContext& context) {
        return RunCredentialProcess(context, command, origin);
      }};
    }
    return profile["login_session"].empty() ? Result(CredentialProvider())
                                            : NeedsTheCli(origin, "login_session");
  }

  static Status NeedsTheCli(const std::string& origin, const char* setting) {
    return InvalidError(
        "{} uses {}, which feedfs does not; use another profile that has: "
        "credential_process = aws configure export-credentials --profile NAME",
        origin, setting);
  }

  std::string ServiceUrl(const std::string& service, const std::string& host, const std::string& region) {
    // If the store is AWS, an endpoint for all services is another store's, and must not see a token.
    return FirstOf({ConfiguredEndpoint(profiles_, chain_.profile, service, !chain_.store_is_aws),
                    "https://" + chain_.hosts.OfService(host, region)});
  }

  RoleRequest RoleOf(AwsProfile& profile, const std::string& origin) {
    Fields fields = {{"RoleArn", profile["role_arn"]},
                     {"RoleSessionName", profile["role_session_name"]},
                     {"ExternalId", profile["external_id"]},
                     {"DurationSeconds", profile["duration_seconds"]}};
    std::erase_if(fields, [](const auto& field) { return field.second.empty(); });
    return {ServiceUrl("sts", "sts", chain_.region), chain_.region, fields, origin};
  }

  static CredentialProvider WebIdentity(const RoleRequest& role, const std::string& token_file) {
    return [role, path = ExpandTilde(token_file)](const CredentialContext& context) {
      return AssumeRoleWithWebIdentity(context, role, context.Resolve(path));
    };
  }

  Result<CredentialProvider> CallerOf(AwsProfile& profile, const std::string& origin) {
    const std::string& source = profile["credential_source"];
    if (source == "Environment") return FixedKeys(KeysInEnvironment());
    if (source == "EcsContainer") return {FetchContainerKeys};
    if (source == "Ec2InstanceMetadata")
      return {std::bind_front(&AwsInstance::FetchKeys, AwsInstance(profiles_[chain_.profile]))};
    const std::string& name = profile["source_profile"];
    FEEDFS_ASSIGN(CredentialProvider caller, OfProfile(name));
    if (caller) return caller;
    return InvalidError(origin +
                        " has a role_arn, but no keys to assume it with; check its source_profile "
                        "or credential_source");
  }

  Result<CredentialProvider> Role(AwsProfile& profile, const std::string& origin) {
    const RoleRequest role = RoleOf(profile, origin);
    if (const std::string& file = profile["web_identity_token_file"]; !file.empty())
      return WebIdentity(role, file);
    if (!profile["mfa_serial"].empty()) return NeedsTheCli(origin, "mfa_serial");
    FEEDFS_ASSIGN(const CredentialProvider caller, CallerOf(profile, origin));
    return {[role, caller](const CredentialContext& context) -> Result<Credential> {
      FEEDFS_ASSIGN(const Credential keys, caller(context));
      if (!IsHeaderWord(keys.id + keys.token))
        return InvalidError(keys.origin + " gave a key that is not text");
      return AssumeRole(context, role, keys);
    }};
  }

  Result<CredentialProvider> Sso(AwsProfile& profile, const std::string& origin) {
    AwsProfile& session =
        profile["sso_session"].empty() ? profile : profiles_["sso-session " + profile["sso_session"]];
    const std::string& region = session["sso_region"];
    const SsoRequest sso{FirstOf({profile["sso_session"], profile["sso_start_url"]}),
                         ServiceUrl("sso", "portal.sso", region),
                         ServiceUrl("sso_oidc", "oidc", region),
                         profile["sso_account_id"],
                         profile["sso_role_name"],
                         origin};
    if (sso.session.empty() || sso.account.empty() || sso.role.empty() || !IsValidRegion(region))
      return InvalidError(origin + " lacks some of its SSO settings; run 'aws configure sso'");
    return {[sso](const CredentialContext& context) { return FetchSsoKeys(context, sso); }};
  }

  const AwsChain& chain_;
  AwsProfiles profiles_;
  std::set<std::string> visited_;
};

Result<CredentialProvider> Choose(const AwsChain& chain) {
  FEEDFS_ASSIGN(AwsProfiles profiles, chain.files.Read(chain.profile));
  return Chooser(chain, std::move(profiles)).Choose();
}

}  // namespace

Result<CredentialProvider> FindAwsCredentials(const AwsChain& chain) {
  FEEDFS_TRY(Choose(chain).status());
  return {[chain](const CredentialContext& context) -> Result<Credential> {
    AwsChain here = chain;
    here.region = FirstOf({context.region, chain.region});
    FEEDFS_ASSIGN(const CredentialProvider provider, Choose(here));
    return provider(context);
  }};
}

}  // namespace feedfs
