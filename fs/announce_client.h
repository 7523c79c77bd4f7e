// The sending side of announce.h, for `feedfs warm --order`.
#pragma once

#include <span>
#include <string>

#include "base/status.h"
#include "fs/announce.h"

namespace feedfs {

struct Announced {
  uint64_t unknown = 0;  // Paths that are no file.
  std::string first_unknown;
};

// Tells each mount the order of those of `order` that are its own. Paths may be relative to `base`.
Result<Announced> AnnounceOrder(const std::string& base, std::span<const NamedRange> order);

}  // namespace feedfs
