// From a command's arguments to a recipe, and from that to the options of each of its sources.
#pragma once

#include "dataset/config.h"
#include "views/recipe.h"

namespace feedfs {

// The arguments' recipe, with its sources spelt in full. Touches no network and opens no catalog.
Result<Recipe> RecipeOf(const SnapshotArguments& arguments);
// Its sources, for messages.
std::string NameOf(const Recipe& recipe);

bool IsView(std::string_view spelling);
// The spellings of its sources, but for `except`, and of its tables. A mount is spelt as a view.
std::vector<std::string> SpellingsIn(const Recipe& recipe, const Recipe::Source* except = nullptr);
// The flags that are meant for one of them.
SourceOptions OptionsFor(const std::string& spelling, const Recipe& recipe,
                         const SnapshotArguments& arguments);
SourceOptions OptionsFor(const Recipe::Table& table, const Recipe& recipe,
                         const SnapshotArguments& arguments);

}  // namespace feedfs
