#include "backends/s3/aws_profile.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/encoding.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr uint64_t kMaxFileSize = 16 * kMiB;

std::string_view Unquote(std::string_view text) {
  const bool quoted = text.size() >= 2 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
  return quoted ? text.substr(1, text.size() - 2) : text;
}

// But for a command, no setting that feedfs reads can hold a comment mark after a space.
std::string_view CleanValue(std::string_view value) {
  for (const std::string_view mark : {" #", " ;", "\t#", "\t;"}) value = value.substr(0, value.find(mark));
  return Unquote(Trim(value));
}

std::string ProfileName(std::string_view section) {
  section = Trim(section);
  const std::string_view kind = section.substr(0, section.find_first_of(" \t"));
  const std::string_view name = Unquote(Trim(section.substr(kind.size())));
  if (kind == "sso-session" || kind == "services") return fmt::format("{} {}", kind, name);
  return std::string(kind == "profile" && !name.empty() ? name : Unquote(section));
}

// Gives every line a Unix ending.
std::string Normalise(std::string_view text) {
  std::string normal;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") normal += text[i] == '\r' ? '\n' : text[i];
  }
  return normal;
}

}  // namespace

Result<AwsProfiles> ParseAwsProfiles(std::string_view text) {
  const Result<std::string> decoded = DecodeText(text);
  if (!decoded.ok()) return InvalidError(decoded.status().message() + "; save it as UTF-8");
  const std::string normal = Normalise(*decoded);
  AwsProfiles profiles;
  AwsProfile* profile = nullptr;
  std::string parent;  // The last setting, if it had no value and so may have sub-settings.
  size_t parent_indent = 0;
  int number = 0;
  for (const std::string_view raw : Split(normal, '\n')) {
    ++number;
    const std::string_view line = Trim(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (const size_t close = line.find(']'); line[0] == '[' && close != std::string_view::npos) {
      profile = &profiles[ProfileName(line.substr(1, close - 1))];
      parent.clear();
      continue;
    }
    const size_t equals = line.find_first_of("=:");
    if (profile == nullptr || equals == std::string_view::npos) {
      return InvalidError("line {} is neither a [profile] nor a 'name = value' below one; correct it",
                          number);
    }
    const std::string name = ToLower(Trim(line.substr(0, equals)));
    const std::string_view written = line.substr(equals + 1);
    const std::string_view value = name == "credential_process" ? Trim(written) : CleanValue(written);
    const size_t indent = raw.find_first_not_of(" \t");
    if (!parent.empty() && indent > parent_indent) {
      (*profile)[fmt::format("{}.{}", parent, name)] = value;
      continue;
    }
    (*profile)[name] = value;
    parent = value.empty() ? name : "";
    parent_indent = indent;
  }
  return profiles;
}

Result<AwsProfiles> ReadAwsProfiles(const std::string& path) {
  struct stat info {};
  if (access(path.c_str(), R_OK) != 0 || stat(path.c_str(), &info) != 0 || S_ISDIR(info.st_mode))
    return AwsProfiles();
  const Result<std::string> text = ReadFile(path, kMaxFileSize);
  if (!text.ok()) return InvalidError("cannot read the AWS settings: " + text.status().message());
  Result<AwsProfiles> profiles = ParseAwsProfiles(*text);
  if (!profiles.ok()) return InvalidError("cannot use " + path + ": " + profiles.status().message());
  return profiles;
}

AwsFiles::AwsFiles()
    : credentials_(
          ResolvePath(ExpandTilde(FirstOf({GetEnv("AWS_SHARED_CREDENTIALS_FILE"), "~/.aws/credentials"})))),
      config_(ResolvePath(ExpandTilde(FirstOf({GetEnv("AWS_CONFIG_FILE"), "~/.aws/config"})))) {}

Result<AwsProfiles> AwsFiles::Read(const std::string& profile) const {
  FEEDFS_ASSIGN(AwsProfiles merged, ReadAwsProfiles(credentials_));
  FEEDFS_ASSIGN(AwsProfiles config, ReadAwsProfiles(config_));
  for (auto& [name, settings] : config) {
    if (!merged[name].contains("aws_access_key_id")) settings[kHasKeysInConfig] = "true";
    merged[name].merge(settings);
  }
  if (profile == "default" || merged.contains(profile)) return merged;
  return InvalidError(
      "there is no profile '{}' in {} or {}; check --profile and AWS_PROFILE, and that you may read those",
      profile, credentials_, config_);
}

std::string ConfiguredEndpoint(AwsProfiles& profiles, const std::string& profile, const std::string& service,
                               bool generic) {
  if (IsSwitchedOn(profiles[profile], "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")) return "";
  std::string variable = "AWS_ENDPOINT_URL_";
  for (const char c : service) variable += static_cast<char>(std::toupper(c));
  return FirstOf({GetEnv(variable.c_str()), generic ? GetEnv("AWS_ENDPOINT_URL") : "",
                  EndpointInProfile(profiles, profile, service, generic)});
}

std::string EndpointInProfile(AwsProfiles& profiles, const std::string& profile, const std::string& service,
                              bool generic) {
  AwsProfile& own = profiles[profile];
  const std::string setting = service + ".endpoint_url";
  return FirstOf(
      {profiles["services " + own["services"]][setting], own[setting], generic ? own["endpoint_url"] : ""});
}

bool IsSwitchedOn(AwsProfile& profile, const char* variable) {
  return ToLower(FirstOf({GetEnv(variable), profile[ToLower(std::string_view(variable).substr(4))]})) ==
         "true";
}

}  // namespace feedfs
