// What makes files the same, whichever view, path or prefix shows them. The values are stored with scores, so
// they must never change.
#pragma once

#include <span>

#include "base/hash.h"
#include "catalog/catalog.h"

namespace feedfs {

// An object stays the same file when it is overwritten. A member is known only by its place in its archive,
// and so does not. `origins` are the catalog's, as they are reached now.
Hash128 IdentifyFile(const Catalog& catalog, std::span<const Origin> origins, const Entry& file,
                     std::string_view path);

// Equal for files that their listings show to hold the same bytes. 0 if they show nothing, or it is empty.
uint64_t IdentifyContent(const Catalog& catalog, std::span<const Origin> origins, const Entry& file,
                         std::string_view path);

}  // namespace feedfs
