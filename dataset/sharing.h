// From the --shared-cache flags to the store.
#pragma once

#include "backends/source_set.h"
#include "cache/shared/shared_cache.h"
#include "dataset/config.h"

namespace feedfs {

// Null if there is to be none. It takes none of the source's flags. Touches no network.
Result<std::unique_ptr<BlobStore>> OpenSharedStore(const DatasetConfig& config);
// Likewise, in front of `origin`.
Result<std::unique_ptr<SharedCache>> OpenSharedCache(const DatasetConfig& config, SourceSet& origin,
                                                     uint64_t memory);

// Blocks for a few seconds at most. With `write`, it also leaves one small object there.
Status ProbeSharedStore(BlobStore& store, bool write);

}  // namespace feedfs
