#include "backends/source.h"

#include <algorithm>
#include <array>

#include "backends/source_context.h"

namespace feedfs {
namespace {

constexpr const char* kEndpoint = "endpoint-url";
constexpr const char* kAnonymous = "no-sign-request";
// Marks an endpoint that this user chose. It does not survive an export.
constexpr const char* kOwnEndpoint = "own-endpoint";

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

std::shared_ptr<SourceContext> NewSourceContext() { return std::make_shared<SourceContext>(); }

void KeepPortable(SourceSettings& settings) {
  std::erase_if(settings, [](const auto& setting) {
    return setting.first != kEndpoint && setting.first != "region" && setting.first != kAnonymous;
  });
}

SourceSettings SourceOptions::ToSettings() const {
  SourceSettings settings;
  for (const auto& [name, member] : kTextSettings) {
    if (!(this->*member).empty()) settings[name] = this->*member;
  }
  for (const auto& [name, member] : kSwitches) {
    if (this->*member) settings[name] = "";
  }
  if (!endpoint_url.empty() && !foreign_endpoint) settings[kOwnEndpoint] = "";
  return settings;
}

SourceOptions SourceOptions::With(const SourceSettings& settings, bool keep_flags) const {
  SourceOptions merged = *this;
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
