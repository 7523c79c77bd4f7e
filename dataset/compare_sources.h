// What differs between any two sources.
#pragma once

#include "dataset/config.h"
#include "views/store/view_changes.h"

namespace feedfs {

// With every path. Where the listings cannot tell whether two files are equal, both are read.
Result<ViewChanges> CompareSources(const DatasetConfig& config, const std::string& before,
                                   const std::string& after);

}  // namespace feedfs
