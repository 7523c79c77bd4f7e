// Percent-encoding, and the URLs of endpoints.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace feedfs {

// Both encode every byte but letters, digits and "-_.~", as SigV4 demands. A path keeps its slashes.
std::string EncodePath(std::string_view path);
std::string EncodeQueryValue(std::string_view value);
// Decodes as an HTML form is: '+' is a space.
std::string DecodeForm(std::string_view text);

struct Endpoint {
  std::string scheme;
  std::string host;  // With the port, unless that is the scheme's default.
  std::string path;  // Empty, or beginning with a slash. Never ends with one.

  std::string ToString() const { return scheme + "://" + host + path; }
};

// Accepts http and https URLs with no user, password or query. Errors do not repeat `url`.
Result<Endpoint> ParseEndpoint(const std::string& url);

}  // namespace feedfs
