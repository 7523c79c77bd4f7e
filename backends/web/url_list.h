// The files that a URL, a pattern or an @FILE names, and where each is fetched from.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/net/url.h"

namespace feedfs {

// A row of an @FILE.
struct UrlRow {
  std::string url;
  // These may be empty.
  std::string path;
  std::string size;
  std::string etag;
};

struct Link {
  std::string key;       // The host and the decoded path; or the path that a table gives.
  std::string url;       // As it was written, secrets and all.
  std::string url_part;  // What its versions begin with (web_version.h).
  std::optional<uint64_t> size;
  std::string etag;
};

// The host and the decoded path.
std::string KeyOf(const Url& url);
// A hash of a query without what only signs it, so that a URL that is signed anew is still the same file.
std::string HashOfQuery(std::string_view query);

struct UrlList {
  static Result<UrlList> Of(std::vector<UrlRow> rows);

  const Link* Find(std::string_view key) const;
  // Takes the signatures of `fresh`, for the files that are in both.
  void Renew(const UrlList& fresh);

  std::string root;         // The folder that the keys have in common.
  std::vector<Link> links;  // Sorted by key.
};

}  // namespace feedfs
