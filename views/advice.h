// Finds recipes that work, but likely not as they were meant.
#pragma once

#include "views/select/selection.h"

namespace feedfs {

// Labels that are one in two spellings, that stand for a missing one, or that are lists.
void AdviseOnLabels(const LabelCounts& labels);
// Fails if the recipe takes the parts of a split view for its classes.
Status CheckStacking(const FileSet& files, const Recipe& recipe);

}  // namespace feedfs
