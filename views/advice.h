// Warns of recipes that work, but likely not as they were meant.
#pragma once

#include "views/selection.h"

namespace feedfs {

// Labels that are one in two spellings, that stand for a missing one, or that are lists.
void AdviseOnLabels(const LabelCounts& labels);
// Images and their annotations in two folders, which the default group takes for two samples.
void AdviseOnGroups(const FileSet& files, const Recipe& recipe);
// A source that is a split view, whose top folders are no classes.
void AdviseOnStacking(const FileSet& files, const Recipe& recipe);

}  // namespace feedfs
