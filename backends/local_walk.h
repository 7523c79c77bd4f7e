// Lists a local tree with many threads, since on NFS each stat is a round trip.
#pragma once

#include <sys/stat.h>

#include <string>

#include "backends/source.h"

namespace feedfs {

// As Source::List, for an absolute `path`. Symbolic links are followed. Special files, and links that dangle
// or lead back to a folder above them, are listed as unreadable. A folder that cannot be read is an error.
Result<std::string> WalkLocalPath(const std::string& path, ListSink& sink);

// Includes the change time, which alone reveals a rewrite that put the modification time back.
std::string LocalVersion(const struct stat& info);

}  // namespace feedfs
