// Checks that no row of a table has been given to files of different samples, as the key 1.jpg would be to
// train/1.jpg and test/1.jpg. It runs after the filter, which is one way to choose between them.
#pragma once

#include "views/groups/class_rules.h"

namespace feedfs {

Status CheckSharedKeys(const FileSet& files, const Recipe& recipe, const ClassRules::Choice& choice);

}  // namespace feedfs
