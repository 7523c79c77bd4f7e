// URLs and their percent-encoding.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace feedfs {

// Both encode every byte but letters, digits and "-_.~", as SigV4 demands. A path keeps its slashes.
std::string EncodePath(std::string_view path);
std::string EncodeQueryValue(std::string_view value);
// By name, and not encoded.
using Fields = std::map<std::string, std::string>;
// A query or a form, in the order of its names.
std::string EncodeFields(const Fields& fields);

std::string DecodePath(std::string_view text);
// Decodes as an HTML form is: '+' is a space.
std::string DecodeForm(std::string_view text);
Fields DecodeFields(std::string_view query);

// An HTTP or HTTPS URL.
struct Url {
  // Encodes what a browser shows as it is, such as spaces, and drops the fragment.
  static std::optional<Url> Parse(std::string_view text);
  // Where a link or a redirect on this page leads.
  std::optional<Url> Follow(std::string_view reference) const;

  std::string origin() const { return scheme + "://" + host; }
  // Without the login.
  std::string ToString() const { return origin() + path + (query.empty() ? "" : "?") + query; }
  bool IsInDomain(std::string_view domain) const;
  bool IsLoopback() const;

  std::string scheme;
  std::string host;   // With the port, unless that is the scheme's default.
  std::string path;   // Encoded. Begins with a slash.
  std::string query;  // Encoded.
  std::string login;  // "user:password", decoded; or empty.
};

// `text` with stars in place of the logins of the URLs in it, and of all from the first query on. Its length
// is kept.
std::string WithSecretsStarred(std::string text);

struct Endpoint {
  std::string scheme;
  std::string host;  // With the port, unless that is the scheme's default.
  std::string path;  // Empty, or beginning with a slash. Never ends with one.

  std::string ToString() const { return scheme + "://" + host + path; }
  bool operator==(const Endpoint&) const = default;
};

// Accepts http and https URLs with no user, password or query. Errors do not repeat `url`.
Result<Endpoint> ParseEndpoint(const std::string& url);

}  // namespace feedfs
