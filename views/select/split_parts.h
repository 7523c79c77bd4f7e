// Gives each file its part of a --split.
//
// A sample's part follows from its key alone, except that samples with identical files go together, or the
// model would be validated on what it was trained on.
#pragma once

#include <span>
#include <vector>

#include "views/file_set.h"
#include "views/groups/default_groups.h"
#include "views/select/sampling.h"

namespace feedfs {

// By file, for those that are `wanted`. `keys` has their SampleKeys, and `depths` are the inputs', as for
// Splitter::PartOf.
Result<std::vector<uint32_t>> SplitFiles(const FileSet& files, const std::vector<bool>& wanted,
                                         const std::vector<Hash128>& keys, const DefaultGroups& groups,
                                         const Splitter& splitter, std::span<const uint64_t> depths);

}  // namespace feedfs
