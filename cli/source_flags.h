// What the flags of a source need between parsing and use.
#pragma once

#include "cli/snapshot_arguments.h"

namespace feedfs {

// Reads the files that flags name, and connects the sources to the cache and to the reader of tables.
Status PrepareSources(SnapshotArguments& arguments);

}  // namespace feedfs
