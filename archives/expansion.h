// --expand: from a catalog with archives in it to one with their members in their place.
#pragma once

#include "archives/expander.h"
#include "catalog/catalog.h"

namespace feedfs {

struct Expansion {
  std::string name;  // For messages.
  // Its sources are numbered for the Fetcher.
  const Catalog& catalog;
  Entry top;  // The folder or file that becomes the new root. An archive by itself needs no folder.
  std::vector<Origin> origins;
  Fd scratch;
  Fd result;  // Both are empty, and this one becomes the new catalog.
};

struct ExpansionOptions {
  ExpandOptions archives;
  bool keep_junk = false;
  std::function<void(uint64_t done, uint64_t total)> progress;
};

// Works on all at once. What the user should know of goes into notices. `fetcher` has been started, has an
// Unpacker, and is stopped.
Status ExpandArchives(std::vector<Expansion>& expansions, Fetcher& fetcher, const ExpansionOptions& options);

}  // namespace feedfs
