#include "backends/source.h"

#include <fmt/core.h>

#include <array>

#include "backends/local_source.h"
#include "backends/s3_source.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr std::array<std::pair<const char*, std::string SourceOptions::*>, 4> kTextSettings = {{
    {"endpoint-url", &SourceOptions::endpoint_url},
    {"region", &SourceOptions::region},
    {"profile", &SourceOptions::profile},
    {"ca-bundle", &SourceOptions::ca_bundle},
}};
constexpr const char* kAnonymous = "no-sign-request";

}  // namespace

void KeepPortable(SourceSettings& settings) {
  std::erase_if(settings, [](const auto& setting) {
    return setting.first != "endpoint-url" && setting.first != "region" && setting.first != kAnonymous;
  });
}

SourceSettings SourceOptions::ToSettings() const {
  SourceSettings settings;
  for (const auto& [name, member] : kTextSettings) {
    if (!(this->*member).empty()) settings[name] = this->*member;
  }
  if (no_sign_request) settings[kAnonymous] = "";
  return settings;
}

SourceOptions SourceOptions::With(const SourceSettings& settings, bool keep_flags) const {
  SourceOptions merged = keep_flags ? *this : SourceOptions{.offline = offline, .retry_for = retry_for};
  // Asking for a profile is asking to sign.
  if (merged.profile.empty() && settings.contains(kAnonymous)) merged.no_sign_request = true;
  for (const auto& [name, member] : kTextSettings) {
    if ((merged.*member).empty() && settings.contains(name)) merged.*member = settings.at(name);
  }
  return merged;
}

bool IsLocalPath(std::string_view spelling) {
  const size_t mark = spelling.find("://");
  return mark == std::string_view::npos || spelling.find('/') < mark;
}

Result<std::unique_ptr<Source>> OpenSource(const std::string& spelling, const SourceOptions& options) {
  if (spelling.empty())
    return Status(Code::kInvalid, "the source is empty; give s3://bucket/prefix or a path");
  if (IsLocalPath(spelling)) return NewLocalSource(spelling);
  const size_t mark = spelling.find("://");
  const std::string scheme = ToLower(spelling.substr(0, mark));
  const std::string rest = spelling.substr(mark + 3);
  if (scheme == "s3" || scheme == "s3a") return NewS3Source(rest, options);
  if (scheme == "file" && rest.starts_with('/')) return NewLocalSource(rest);
  // The rest of the URL is not repeated, since it may hold a password or a signature.
  return Status(Code::kInvalid, fmt::format("{}:// sources are not supported; give s3://bucket/prefix (with "
                                            "--endpoint-url for a store other than AWS) or a local path",
                                            scheme));
}

}  // namespace feedfs
