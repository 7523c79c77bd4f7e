// How Amazon names its services' hosts, and the kinds of bucket that have hosts of their own.
#pragma once

#include <optional>
#include <string>

#include "backends/listing/bucket_source.h"

namespace feedfs {

struct AwsHosts {
  // Of a service such as "sts" or "portal.sso".
  std::string OfService(const std::string& service, const std::string& region) const;
  // `kind` is "s3", "s3-accesspoint" or "s3express", which has a zone.
  std::string OfStorage(const std::string& kind, const std::string& region,
                        const std::string& zone = "") const;

  bool fips = false;
  bool dual_stack = false;
};

bool IsAmazons(const std::string& host);
// Whether `region` can stand in a host name and a signature.
bool IsValidRegion(std::string_view region);

// What a bucket's name says of it.
struct BucketName {
  static BucketName Of(const std::string& name);
  bool is_directory() const { return !zone.empty(); }

  std::string label;   // That stands before the host.
  std::string region;  // Or empty.
  std::string zone;    // Of a directory bucket, as S3 Express has.
  bool is_access_point = false;
};

// What follows s3://. The bucket may be an access point's ARN.
Result<BucketLocation> ParseS3Location(std::string_view text);

}  // namespace feedfs
