// From a command's arguments to a recipe, and from that to the options of each of its sources.
#pragma once

#include "dataset/config.h"
#include "views/recipe.h"

namespace feedfs {

// The configured recipe, with its sources' URIs in full. Touches no network and opens no catalog.
Result<Recipe> RecipeOf(const DatasetConfig& config);
// Its sources, for messages.
std::string NameOf(const Recipe& recipe);

bool IsView(std::string_view uri);
// The URIs of its sources, but for `except`, and of its tables. A mount counts as a view.
std::vector<std::string> UrisIn(const Recipe& recipe, const Recipe::Source* except = nullptr);
// The flags that are meant for one of them.
SourceOptions OptionsFor(const std::string& uri, const Recipe& recipe, const DatasetConfig& config);
SourceOptions OptionsFor(const Recipe::Table& table, const Recipe& recipe, const DatasetConfig& config);

}  // namespace feedfs
