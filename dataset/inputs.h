// From a recipe's sources and tables to catalogs and text.
#pragma once

#include "backends/source_set.h"
#include "cache/cache_directory.h"
#include "dataset/config.h"
#include "dataset/resolve_recipe.h"
#include "views/view.h"

namespace feedfs {

// The walk of a local source would find it too, but only once it had been made there.
Status CheckCacheIsOutside(const std::string& source, const CacheDirectory& cache);

// None if `uri` is neither.
Result<std::optional<Input>> OpenViewOrExport(const std::string& uri, const DatasetConfig& config);

// Reads the tables and lists and expands the sources, with progress, and says what was left out. Flags in
// `config` override the settings that the recipe remembers. A table that is gone is taken from `previous`,
// if that is not null. The sources that were opened for listing are added to `opened`.
Result<ViewInputs> GatherViewInputs(Recipe recipe, const DatasetConfig& config, const Catalog* previous,
                                    SourceSet& opened);

}  // namespace feedfs
