// From the --shared-cache flags to the store.
#pragma once

#include "backends/source_set.h"
#include "dataset/data_path.h"

namespace feedfs {

// Null if there is to be none. It takes none of the source's flags. Touches no network.
Result<std::unique_ptr<BlobStore>> OpenSharedStore(const DatasetConfig& config);
// Gives `path` the one that `config` names, if any, and fits `limits` to it.
Status AddSharedCache(const DatasetConfig& config, SourceSet& origin, FetcherConfig& limits, DataPath& path);

// Blocks for a few seconds at most. With `write`, it also leaves one small object there.
Status ProbeSharedStore(BlobStore& store, bool write);

}  // namespace feedfs
