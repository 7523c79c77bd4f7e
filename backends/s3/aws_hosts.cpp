#include "backends/s3/aws_hosts.h"

#include <array>

#include "base/text.h"

namespace feedfs {
namespace {

constexpr std::string_view kLabelLetters = "abcdefghijklmnopqrstuvwxyz0123456789-";

struct Partition {
  std::string_view regions;  // How they begin.
  std::string_view domain;
  std::string_view dual_stack_domain;
};

constexpr auto kPartitions = std::to_array<Partition>({
    {"cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
    {"eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
    {"us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
    {"us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
    {"eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
    {"us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
    {"", "amazonaws.com", "api.aws"},
});

const Partition& PartitionOf(std::string_view region) {
  return *std::ranges::find_if(
      kPartitions, [&](const Partition& partition) { return region.starts_with(partition.regions); });
}

// usw2-az1 is in us-west-2. Empty if it is spelt in another way.
std::string RegionOfZone(std::string_view zone) {
  static const std::map<std::string_view, std::string_view> directions = {
      {"n", "north"},      {"s", "south"},      {"e", "east"},       {"w", "west"},
      {"c", "central"},    {"ne", "northeast"}, {"nw", "northwest"}, {"se", "southeast"},
      {"sw", "southwest"}, {"ge", "gov-east"},  {"gw", "gov-west"}};
  const std::string_view code = SplitAt(zone, '-').first;
  const auto direction =
      code.size() < 4 ? directions.end() : directions.find(code.substr(2, code.size() - 3));
  return direction == directions.end()
             ? ""
             : fmt::format("{}-{}-{}", code.substr(0, 2), direction->second, code.back());
}

}  // namespace

std::string AwsHosts::OfService(const std::string& service, const std::string& region) const {
  // GovCloud's usual hosts are FIPS ones.
  const bool is_marked = fips && (dual_stack || !region.starts_with("us-gov-"));
  const Partition& partition = PartitionOf(region);
  return fmt::format("{}{}.{}.{}", service, is_marked ? "-fips" : "", region,
                     dual_stack ? partition.dual_stack_domain : partition.domain);
}

std::string AwsHosts::OfStorage(const std::string& kind, const std::string& region,
                                const std::string& zone) const {
  return fmt::format("{}{}{}{}{}.{}.{}", kind, fips ? "-fips" : "", zone.empty() ? "" : "-", zone,
                     dual_stack ? ".dualstack" : "", region, PartitionOf(region).domain);
}

bool IsAmazons(const std::string& host) {
  return std::ranges::any_of(kPartitions, [url = Url{.host = host}](const Partition& partition) {
    return url.IsInDomain(partition.domain);
  });
}

bool IsValidRegion(std::string_view region) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  return !region.empty() && region.size() < 64 && std::ranges::all_of(region, allowed);
}

BucketName BucketName::Of(const std::string& name) {
  if (const std::vector<std::string_view> arn = Split(name, ':'); arn.size() == 6)
    return {fmt::format("{}-{}", SplitAt(arn[5], '/').second, arn[4]), std::string(arn[3]), "", true};
  if (!name.ends_with("--x-s3") && !name.ends_with("--xa-s3")) return {name};
  const std::string_view zoned = std::string_view(name).substr(0, name.rfind("--"));
  const size_t mark = zoned.rfind("--");
  const std::string zone(mark == std::string_view::npos ? "" : zoned.substr(mark + 2));
  return {name, RegionOfZone(zone), zone};
}

Result<BucketLocation> ParseS3Location(std::string_view text) {
  if (!text.starts_with("arn:")) {
    if (std::optional<BucketLocation> location = BucketLocation::Parse(text)) return *std::move(location);
    return InvalidError(
        "the bucket's name must be letters, digits, dots and dashes; write s3://bucket/prefix, and give "
        "a host with --endpoint-url");
  }
  constexpr std::string_view kMark = ":accesspoint";
  const size_t mark = std::min(text.find(kMark), text.size());
  const std::vector<std::string_view> arn = Split(text.substr(0, mark), ':');
  const std::string_view rest = text.substr(std::min(text.size(), mark + kMark.size() + 1));
  std::optional<BucketLocation> location = BucketLocation::Parse(rest);
  if (!location || arn.size() != 5 || arn[2] != "s3" || !IsValidRegion(arn[3]) || !ParseUnsigned(arn[4]) ||
      !HasOnly(location->bucket, kLabelLetters)) {
    return InvalidError(
        "of ARNs, feedfs takes only that of an access point in one region; write "
        "s3://arn:aws:s3:REGION:ACCOUNT:accesspoint/NAME/prefix, or the name of a bucket behind it");
  }
  location->bucket = fmt::format("{}{}/{}", text.substr(0, mark), kMark, location->bucket);
  return *std::move(location);
}

}  // namespace feedfs
