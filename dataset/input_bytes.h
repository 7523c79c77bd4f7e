// The bytes of the files that a recipe works on, through the cache.
#pragma once

#include "dataset/config.h"
#include "views/file_bytes.h"

namespace feedfs {

// From when it is first asked until it ends, it has a BulkReader.
std::unique_ptr<FileBytes> NewInputBytes(const DatasetConfig& config);

}  // namespace feedfs
