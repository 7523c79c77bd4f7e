// What the flags of a source need between parsing and use.
#pragma once

#include "dataset/config.h"

namespace feedfs {

// Reads the files that flags name, and connects the sources to the cache.
Status PrepareSources(DatasetConfig& config);

}  // namespace feedfs
