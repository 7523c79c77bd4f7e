// The metadata service of an EC2 instance, which tells its region and its role's keys.
#pragma once

#include "backends/net/credentials.h"
#include "backends/s3/aws_profile.h"

namespace feedfs {

class AwsInstance {
 public:
  explicit AwsInstance(AwsProfile& profile);

  // The user has said where it is.
  bool is_named() const { return !named_.empty() && !is_disabled_; }
  bool is_disabled() const { return is_disabled_; }

  // kDenied if the service is there and refuses; kNotFound if there is no role.
  Result<Credential> FetchKeys(const CredentialContext& context) const;
  // Empty if it is not known. Off EC2, nothing is asked.
  std::string FetchRegion(const CredentialContext& context) const;

 private:
  bool IsExpected() const { return !is_disabled_ && (is_named() || IsMachineOf("Amazon")); }
  Result<std::string> Ask(const CredentialContext& context, const char* method, const std::string& path,
                          std::vector<std::string> headers) const;
  // The headers for other requests, which are none for IMDSv1.
  Result<std::vector<std::string>> BeginSession(const CredentialContext& context) const;

  std::string named_;
  bool is_ipv6_;
  bool is_disabled_;
  bool needs_session_;
};

}  // namespace feedfs
