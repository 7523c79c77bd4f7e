#include "backends/url.h"

#include <curl/curl.h>

#include <memory>
#include <optional>

#include "base/text.h"

namespace feedfs {
namespace {

std::string Encode(std::string_view text, bool keep_slashes) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  encoded.reserve(text.size());
  for (const char c : text) {
    const bool alphanumeric = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (alphanumeric || c == '-' || c == '_' || c == '.' || c == '~' || (c == '/' && keep_slashes)) {
      encoded += c;
    } else {
      const auto byte = static_cast<unsigned char>(c);
      encoded += {'%', kDigits[byte >> 4], kDigits[byte & 15]};
    }
  }
  return encoded;
}

std::string Part(CURLU* url, CURLUPart which) {
  char* text = nullptr;
  if (curl_url_get(url, which, &text, CURLU_NO_DEFAULT_PORT) != CURLUE_OK) return "";
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text;
}

}  // namespace

std::string EncodePath(std::string_view path) { return Encode(path, true); }
std::string EncodeQueryValue(std::string_view value) { return Encode(value, false); }

std::string DecodeForm(std::string_view text) {
  std::string decoded;
  decoded.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    const bool escape = text[i] == '%' && i + 2 < text.size();
    if (const auto byte = escape ? ParseUnsigned(text.substr(i + 1, 2), 16) : std::nullopt) {
      decoded += static_cast<char>(*byte);
      i += 2;
    } else {
      decoded += text[i] == '+' ? ' ' : text[i];
    }
  }
  return decoded;
}

Result<Endpoint> ParseEndpoint(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const bool valid =
      curl_url_set(parsed.get(), CURLUPART_URL, std::string(Trim(url)).c_str(), 0) == CURLUE_OK;
  Endpoint endpoint{.scheme = ToLower(Part(parsed.get(), CURLUPART_SCHEME)),
                    .host = ToLower(Part(parsed.get(), CURLUPART_HOST)),
                    .path = Part(parsed.get(), CURLUPART_PATH)};
  if (!valid || (endpoint.scheme != "http" && endpoint.scheme != "https")) {
    return Status(Code::kInvalid,
                  "the endpoint is not an HTTP URL; write it as https://HOST or http://HOST:PORT");
  }
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY}) {
    if (!Part(parsed.get(), part).empty()) {
      return Status(Code::kInvalid,
                    "the endpoint's URL has a user, password or query; remove it, and put keys in "
                    "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    }
  }
  if (const std::string port = Part(parsed.get(), CURLUPART_PORT); !port.empty()) endpoint.host += ":" + port;
  while (endpoint.path.ends_with('/')) endpoint.path.pop_back();
  return endpoint;
}

}  // namespace feedfs
