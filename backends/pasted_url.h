// Addresses from a browser, of places that feedfs spells otherwise.
#pragma once

#include <string>

#include "backends/net/url.h"

namespace feedfs {

// The arguments that reach `url` through its store's own protocol, such as "s3://bucket/key"; or "".
std::string BucketUri(const Url& url);

// The hf:// form of a page of the Hub, or "" for a URL that can be read as it is. A console's page, or a
// bucket's folder, is an error that gives the right URI.
Result<std::string> RespellPastedUrl(const std::string& text);

}  // namespace feedfs
