// The pages on which web servers list a folder: HTML of any make, and nginx's JSON.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/net/transport.h"

namespace feedfs {

struct IndexPage {
  struct Child {
    std::string name;  // Decoded. A folder's ends in a slash.
    // Only where the page tells them exactly.
    std::optional<uint64_t> size;
    int64_t modified = 0;
  };

  static Result<IndexPage> Parse(const Reply& reply);

  std::vector<Child> children;  // Each once.
  // What lies below the folder, but is linked only with a query or past a subfolder.
  std::vector<std::string> passed_over;
  // If not, it may be someone's index.html, which need not link to every file.
  bool is_generated = false;
};

bool IsHtml(const HttpHead& head);

}  // namespace feedfs
