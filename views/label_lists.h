// Labels that are lists.
#pragma once

#include "views/file_set.h"

namespace feedfs {

// Gives a file whose label is a JSON list a row for each element.
Status SpreadLabelLists(FileSet& files);

}  // namespace feedfs
