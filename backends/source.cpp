#include "backends/source.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "backends/source_context.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr const char* kEndpoint = "endpoint-url";
constexpr const char* kAnonymous = "no-sign-request";
// An endpoint has one of these marks: this user chose it, or it has been through an export.
constexpr const char* kOwnEndpoint = "own-endpoint";
constexpr const char* kForeignEndpoint = "foreign-endpoint";
constexpr const char* kEncoding = "encoding";

constexpr std::array<std::pair<const char*, std::string SourceOptions::*>, 4> kTextSettings = {{
    {kEndpoint, &SourceOptions::endpoint_url},
    {"region", &SourceOptions::region},
    {"profile", &SourceOptions::profile},
    {"ca-bundle", &SourceOptions::ca_bundle},
}};
constexpr std::array<std::pair<const char*, bool SourceOptions::*>, 3> kSwitches = {{
    {kAnonymous, &SourceOptions::no_sign_request},
    {"requester-pays", &SourceOptions::requester_pays},
    {"managed-identity", &SourceOptions::managed_identity},
}};

}  // namespace

bool IsPlainVersion(std::string_view version) {
  return std::ranges::all_of(version, [](unsigned char c) { return c >= ' ' && c != '"' && c != 0x7f; });
}

bool IsPlaceholderETag(std::string_view etag) {
  const std::string_view digits = etag.substr(0, etag.find('-'));
  return (digits.size() >= 32 && digits.substr(0, 16) == digits.substr(16, 16)) || HasOnly(etag, "01-");
}

bool IsDigestETag(std::string_view etag, uint64_t size) {
  constexpr std::string_view kOfNoBytes = "d41d8cd98f00b204e9800998ecf8427e";
  const std::string_view digits = etag.substr(0, etag.find('-'));
  const auto is_hex = [](char c) { return (c >= '0' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'f'); };
  return digits.size() >= 32 && std::ranges::all_of(digits, is_hex) && !IsPlaceholderETag(etag) &&
         (size == 0 || digits != kOfNoBytes);
}

std::shared_ptr<SourceContext> NewSourceContext() { return std::make_shared<SourceContext>(); }

void KeepPortable(SourceSettings& settings) {
  std::erase_if(settings, [](const auto& setting) {
    const std::string& name = setting.first;
    return name != kEndpoint && name != "region" && name != kAnonymous && name != kEncoding;
  });
  if (settings.contains(kEndpoint)) settings[kForeignEndpoint] = "";
}

void MigrateSettings(std::string_view name, SourceSettings& settings) {
  if (name.starts_with('@')) settings.try_emplace(kEncoding, "WINDOWS-1252");
  if (name.starts_with("s3://") && settings.contains(kEndpoint) && !settings.contains(kForeignEndpoint))
    settings[kOwnEndpoint] = "";
}

SourceSettings ListSettings(const SourceOptions& options) {
  SourceSettings settings = SourceOptions{.ca_bundle = options.ca_bundle}.ToSettings();
  settings[kEncoding] = options.encoding;
  return settings;
}

SourceSettings SourceOptions::ToSettings() const {
  SourceSettings settings;
  for (const auto& [name, member] : kTextSettings) {
    if (!(this->*member).empty()) settings[name] = this->*member;
  }
  for (const auto& [name, member] : kSwitches) {
    if (this->*member) settings[name] = "";
  }
  if (!endpoint_url.empty()) settings[foreign_endpoint ? kForeignEndpoint : kOwnEndpoint] = "";
  return settings;
}

SourceOptions SourceOptions::With(const SourceSettings& settings, bool keep_flags) const {
  SourceOptions merged = *this;
  if (encoding.empty() && settings.contains(kEncoding)) merged.encoding = settings.at(kEncoding);
  for (const auto& [name, member] : kSwitches) {
    // Asking for a profile or an identity is asking to sign.
    const bool overruled = name == kAnonymous && keep_flags && (!profile.empty() || managed_identity);
    merged.*member = (keep_flags && this->*member) || (settings.contains(name) && !overruled);
  }
  for (const auto& [name, member] : kTextSettings) {
    if (keep_flags && !(this->*member).empty()) continue;
    merged.*member = settings.contains(name) ? settings.at(name) : "";
    if (name == kEndpoint)
      merged.foreign_endpoint = settings.contains(name) && !settings.contains(kOwnEndpoint);
  }
  return merged;
}

}  // namespace feedfs
