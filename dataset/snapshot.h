// The tree that `mount` and `ls` show: a listing, a stored view, or an unnamed view made for the occasion.
#pragma once

#include "dataset/inputs.h"

namespace feedfs {

struct LoadedTree {
  std::shared_ptr<Catalog> catalog;
  std::vector<Origin> origins;  // As for Tree, and likewise the next.
  std::string uri;
};

// As GatherViewInputs.
Result<LoadedTree> LoadTree(Recipe recipe, const DatasetConfig& config, SourceSet& opened);

// What to say of a recipe that leaves no file.
Status NothingIsLeft();

}  // namespace feedfs
