#include "backends/sigv4.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>

#include "base/text.h"

namespace feedfs {
namespace {

constexpr std::string_view kEmptyBodyHash =
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* Output(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string Sha256(std::string_view message) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(Bytes(message), message.size(), Output(digest));
  return digest;
}

std::string Hmac(std::string_view key, std::string_view message) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Bytes(message), message.size(), Output(digest),
       nullptr);
  return digest;
}

std::string Timestamp(std::time_t now) {
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", &parts)};
}

}  // namespace

std::string SigV4Signer::SigningKey(const std::string& scope) {
  const std::lock_guard lock(mutex_);
  if (scope != scope_) {
    key_ = "AWS4" + credentials_.secret_access_key;
    for (const std::string_view part : Split(scope, '/')) key_ = Hmac(key_, part);
    scope_ = scope;
  }
  return key_;
}

void SigV4Signer::Sign(std::string_view path, std::string_view query, const std::string& region,
                       std::time_t now, HeaderMap& headers) {
  const std::string timestamp = Timestamp(now);
  headers["x-amz-content-sha256"] = kEmptyBodyHash;
  headers["x-amz-date"] = timestamp;
  if (!credentials_.session_token.empty()) headers["x-amz-security-token"] = credentials_.session_token;

  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines.append(name).append(":").append(value).append("\n");
    names.append(names.empty() ? "" : ";").append(name);
  }
  const std::string request =
      fmt::format("GET\n{}\n{}\n{}\n{}\n{}", path, query, lines, names, kEmptyBodyHash);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", timestamp.substr(0, 8), region);
  const std::string text =
      fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", timestamp, scope, Hex(Sha256(request)));
  headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                  credentials_.access_key_id, scope, names, Hex(Hmac(SigningKey(scope), text)));
}

}  // namespace feedfs
