// What is known of a recipe's files from elsewhere, whichever paths they had there: that another view has
// them, and the scores that training reported.
#pragma once

#include <functional>
#include <vector>

#include "views/file_set.h"
#include "views/recipe.h"
#include "views/store/score_store.h"

namespace feedfs {

// With each file's path in its catalog and its IdentifyFile, in the order of a FileSet's.
Status ForEachIdentity(const std::vector<Input>& inputs,
                       const std::function<void(std::string_view path, const Hash128& file)>& visit);

// By file: whether one of `views` has it.
Result<std::vector<bool>> FindExcluded(const FileSet& files, const std::vector<Input>& views);

// Adds a column for each of the store's names that the recipe mentions, unless one of its tables has that. In
// a column that a view passed on, the files with no such score keep their values.
Status AddReportedScores(FileSet& files, const Recipe& recipe, const ScoreStore& store);

}  // namespace feedfs
