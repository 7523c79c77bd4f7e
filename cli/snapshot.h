// The first steps of the commands that take a SOURCE.
#pragma once

#include "cache/cache_directory.h"
#include "catalog/listing_store.h"
#include "cli/commands.h"

namespace feedfs {

// Prepares the cache directory, and lists the source with progress unless a stored listing will do.
// Says what was left out.
Result<Snapshot> LoadSnapshot(Source& source, const CacheDirectory& cache,
                              const SnapshotArguments& arguments);

}  // namespace feedfs
