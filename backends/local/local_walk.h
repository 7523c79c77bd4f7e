// Lists a local tree with many threads, since on NFS each stat is a round trip.
#pragma once

#include <sys/stat.h>

#include <string>

#include "backends/source.h"

namespace feedfs {

// A directory that feedfs writes to, and the flag that chooses it.
struct OwnDirectory {
  Status Refusal(const std::string& source) const;

  std::string path;
  std::string flag;
};

// As Source::List, for an absolute `path`. Symbolic links are followed. Special files, and links that dangle
// or lead back to a folder above them, are listed as unreadable. A folder that cannot be read is an error,
// and so is one of `own`. What vanishes during the walk is not listed.
Result<std::string> WalkLocalPath(const std::string& path, std::span<const OwnDirectory> own, ListSink& sink);

// Includes the change time, which alone reveals a rewrite that put the modification time back.
std::string LocalVersion(const struct stat& info);

}  // namespace feedfs
