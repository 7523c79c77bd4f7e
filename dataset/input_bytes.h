// The bytes of the files that a recipe works on, through the cache.
#pragma once

#include "dataset/config.h"
#include "views/file_bytes.h"

namespace feedfs {

// It holds a BulkReader, and so the cache, from its first read until it is destroyed.
std::unique_ptr<FileBytes> NewInputBytes(const DatasetConfig& config);

}  // namespace feedfs
