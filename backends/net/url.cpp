#include "backends/net/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <memory>

#include "base/text.h"

namespace feedfs {
namespace {

using CurlUrl = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;

// `kept` are the signs that stay as they are, besides letters and digits.
std::string Encode(std::string_view text, std::string_view kept) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  encoded.reserve(text.size());
  for (const char c : text) {
    const bool alphanumeric = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (alphanumeric || Has(kept, c)) {
      encoded += c;
    } else {
      const auto byte = static_cast<unsigned char>(c);
      encoded += {'%', kDigits[byte >> 4], kDigits[byte & 15]};
    }
  }
  return encoded;
}

std::string Decode(std::string_view text, char plus) {
  std::string decoded;
  decoded.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    const bool escape = text[i] == '%' && i + 2 < text.size();
    if (const auto byte = escape ? ParseUnsigned(text.substr(i + 1, 2), 16) : std::nullopt) {
      decoded += static_cast<char>(*byte);
      i += 2;
    } else {
      decoded += text[i] == '+' ? plus : text[i];
    }
  }
  return decoded;
}

std::string Part(const CurlUrl& url, CURLUPart which) {
  char* text = nullptr;
  if (curl_url_get(url.get(), which, &text, CURLU_NO_DEFAULT_PORT) != CURLUE_OK) return "";
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text;
}

// If `url` is set already, `text` may be relative to it.
std::optional<Url> Set(const CurlUrl& url, std::string_view text) {
  const std::string encoded = Encode(Trim(text.substr(0, text.find('#'))), "-_.~:/?[]@!$&'()*+,;=%");
  if (curl_url_set(url.get(), CURLUPART_URL, encoded.c_str(), 0) != CURLUE_OK) return std::nullopt;
  Url parts{ToLower(Part(url, CURLUPART_SCHEME)), ToLower(Part(url, CURLUPART_HOST)),
            Part(url, CURLUPART_PATH), Part(url, CURLUPART_QUERY)};
  if (parts.scheme != "http" && parts.scheme != "https") return std::nullopt;
  if (const std::string port = Part(url, CURLUPART_PORT); !port.empty()) parts.host += ":" + port;
  const std::string login = Part(url, CURLUPART_USER) + ":" + Part(url, CURLUPART_PASSWORD);
  if (login != ":") parts.login = DecodePath(login);
  return parts;
}

}  // namespace

std::string EncodePath(std::string_view path) { return Encode(path, "/-_.~"); }
std::string EncodeQueryValue(std::string_view value) { return Encode(value, "-_.~"); }
std::string DecodePath(std::string_view text) { return Decode(text, '+'); }
std::string DecodeForm(std::string_view text) { return Decode(text, ' '); }

std::string EncodeFields(const Fields& fields) {
  std::string text;
  for (const auto& [name, value] : fields)
    text.append(text.empty() ? "" : "&").append(EncodeQueryValue(name)).append("=") +=
        EncodeQueryValue(value);
  return text;
}

Fields DecodeFields(std::string_view query) {
  Fields fields;
  for (const std::string_view field : Split(query, '&')) {
    const auto [name, value] = SplitAt(field, '=');
    if (!field.empty()) fields[DecodeForm(name)] = DecodeForm(value);
  }
  return fields;
}

std::optional<Url> Url::Parse(std::string_view text) { return Set({curl_url(), curl_url_cleanup}, text); }

std::optional<Url> Url::Follow(std::string_view reference) const {
  const CurlUrl url(curl_url(), curl_url_cleanup);
  return Set(url, ToString()) ? Set(url, reference) : std::nullopt;
}

bool Url::IsInDomain(std::string_view domain) const {
  return host == domain || (host.ends_with(domain) && host[host.size() - domain.size() - 1] == '.');
}

bool Url::IsLoopback() const {
  const std::string name = host.substr(0, host.find(':'));
  in_addr address{};
  return name == "localhost" || host.starts_with("[::1]") ||
         (name.starts_with("127.") && inet_pton(AF_INET, name.c_str(), &address) == 1);
}

std::string WithSecretsStarred(std::string text) {
  const auto star = [&](size_t begin, size_t end) { text.replace(begin, end - begin, end - begin, '*'); };
  for (size_t mark = text.find("://"); mark != std::string::npos; mark = text.find("://", mark + 1)) {
    const size_t host = mark + 3;
    const size_t at = text.rfind('@', text.find_first_of("/? ", host));
    // In az://container@account it is no login.
    if (at != std::string::npos && at > host && !std::string_view(text).substr(0, mark).ends_with("az"))
      star(host, at);
    if (const size_t query = text.find('?', host); query != std::string::npos) star(query + 1, text.size());
  }
  return text;
}

Result<Endpoint> ParseEndpoint(const std::string& url) {
  std::optional<Url> parsed = Url::Parse(url);
  if (!parsed)
    return InvalidError("the endpoint is not an HTTP URL; write it as https://HOST or http://HOST:PORT");
  if (!parsed->login.empty() || !parsed->query.empty()) {
    return InvalidError(
        "the endpoint's URL has a user, password or query; remove it, and give credentials in the "
        "environment, as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  while (parsed->path.ends_with('/')) parsed->path.pop_back();
  return Endpoint{parsed->scheme, parsed->host, parsed->path};
}

}  // namespace feedfs
