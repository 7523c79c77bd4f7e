#include "backends/s3/sigv4.h"

#include <fmt/format.h>

#include "backends/net/crypto.h"
#include "backends/net/dates.h"
#include "base/text.h"

namespace feedfs {
namespace {

// Deriving it costs more than the rest of a signature, and it changes once a day.
const std::string& SigningKey(const std::string& secret, const std::string& scope) {
  thread_local struct { std::string secret, scope, key; } latest;
  if (scope != latest.scope || secret != latest.secret) {
    latest = {secret, scope, "AWS4" + secret};
    for (const std::string_view part : Split(scope, '/')) latest.key = HmacSha256(latest.key, part);
  }
  return latest.key;
}

// Formatting a time takes the process's lock on its time zone.
const std::string& Timestamp(std::time_t now) {
  thread_local std::pair<std::time_t, std::string> latest{-1, ""};
  if (latest.first != now) latest = {now, FormatUtc(now, "%Y%m%dT%H%M%SZ")};
  return latest.second;
}

}  // namespace

void SignV4(const Credential& keys, const SignedParts& parts, HeaderMap& headers) {
  static const std::string empty_hash = Hex(Sha256(""));
  const std::string& timestamp = Timestamp(parts.now);
  const std::string body_hash = parts.body.empty() ? empty_hash : Hex(Sha256(parts.body));
  if (parts.service.starts_with("s3")) headers["x-amz-content-sha256"] = body_hash;
  headers["x-amz-date"] = timestamp;
  if (!keys.token.empty()) headers[parts.token_header] = keys.token;

  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines.append(name).append(":").append(value).append("\n");
    names.append(names.empty() ? "" : ";").append(name);
  }
  const std::string request =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", parts.method, parts.path, parts.query, lines, names, body_hash);
  const std::string scope =
      fmt::format("{}/{}/{}/aws4_request", timestamp.substr(0, 8), parts.region, parts.service);
  const std::string text =
      fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", timestamp, scope, Hex(Sha256(request)));
  headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", keys.id, scope, names,
                  Hex(HmacSha256(SigningKey(keys.secret, scope), text)));
}

std::vector<std::string> HeaderLines(const HeaderMap& headers) {
  std::vector<std::string> lines;
  lines.reserve(headers.size());
  for (const auto& [name, value] : headers) lines.push_back(fmt::format("{}: {}", name, value));
  return lines;
}

}  // namespace feedfs
