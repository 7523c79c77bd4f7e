#include "backends/s3/aws_instance.h"

#include "backends/s3/aws_hosts.h"
#include "backends/s3/aws_services.h"
#include "base/text.h"

namespace feedfs {

AwsInstance::AwsInstance(AwsProfile& profile)
    : named_(
          FirstOf({GetEnv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), profile["ec2_metadata_service_endpoint"]})),
      is_ipv6_(ToLower(FirstOf({GetEnv("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"),
                                profile["ec2_metadata_service_endpoint_mode"]})) == "ipv6"),
      is_disabled_(ToLower(Trim(GetEnv("AWS_EC2_METADATA_DISABLED"))) == "true"),
      needs_session_(IsSwitchedOn(profile, "AWS_EC2_METADATA_V1_DISABLED")) {}

Result<std::string> AwsInstance::Ask(const CredentialContext& context, const char* method,
                                     const std::string& path, std::vector<std::string> headers) const {
  if (is_disabled_)
    return InvalidError("the instance's role is needed, but AWS_EC2_METADATA_DISABLED is set; unset it");
  FEEDFS_ASSIGN(
      const Endpoint service,
      ParseEndpoint(FirstOf({named_, is_ipv6_ ? "http://[fd00:ec2::254]" : "http://169.254.169.254"})));
  Request request = MetadataRequest(context, service.ToString() + "/latest/" + path, std::move(headers),
                                    "the instance's metadata service");
  request.http.method = method;
  FEEDFS_ASSIGN(const Reply reply, context.transport.Fetch(std::move(request)));
  return std::string(Trim(reply.body));
}

Result<std::vector<std::string>> AwsInstance::BeginSession(const CredentialContext& context) const {
  const Result<std::string> token =
      Ask(context, "PUT", "api/token", {"x-aws-ec2-metadata-token-ttl-seconds: 21600"});
  if (token.ok() && IsHeaderWord(*token)) return std::vector{"x-aws-ec2-metadata-token: " + *token};
  // The answer to that PUT goes only so many hops, and a container may be one more.
  const Code code = token.status().code();
  if (!needs_session_ &&
      (code == Code::kDenied || code == Code::kNotFound || (code == Code::kUnreachable && IsExpected())))
    return std::vector<std::string>();
  return token.ok() ? DeniedError("the instance's metadata service gave no token") : token.status();
}

Result<Credential> AwsInstance::FetchKeys(const CredentialContext& context) const {
  FEEDFS_ASSIGN(std::vector<std::string> session, BeginSession(context));
  const std::string roles = "meta-data/iam/security-credentials/";
  Result<std::string> role = Ask(context, "GET", roles, session);
  if (session.empty() && role.status().code() == Code::kDenied) {
    // It insists on a token, and may only have been slow to give one.
    FEEDFS_ASSIGN(session, BeginSession(context));
    if (!session.empty()) role = Ask(context, "GET", roles, session);
  }
  if (session.empty() && role.status().code() == Code::kDenied && IsExpected()) {
    return role.status().Wrap(
        "",
        ", and gives no token for IMDSv2; in a container, raise its hop limit with 'aws ec2 "
        "modify-instance-metadata-options --http-put-response-hop-limit 2'");
  }
  FEEDFS_TRY(role.status());
  FEEDFS_ASSIGN(const std::string keys,
                Ask(context, "GET", roles + EncodePath(SplitAt(*role, '\n').first), session));
  return KeysFromJson(JsonValue::Parse(keys), "the instance's role");
}

std::string AwsInstance::FetchRegion(const CredentialContext& context) const {
  if (!IsExpected()) return "";
  const auto session = BeginSession(context);
  const Result<std::string> region =
      session.ok() ? Ask(context, "GET", "meta-data/placement/region", *session) : session.status();
  return region.ok() && IsValidRegion(*region) ? *region : "";
}

}  // namespace feedfs
