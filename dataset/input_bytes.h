// The bytes of the files that a recipe works on, through the cache.
#pragma once

#include "dataset/config.h"
#include "views/file_bytes.h"

namespace feedfs {

// It opens the cache when it is first asked, and has it until it ends. Meanwhile the process can start no
// Dataset.
std::unique_ptr<FileBytes> NewInputBytes(const DatasetConfig& config);

}  // namespace feedfs
