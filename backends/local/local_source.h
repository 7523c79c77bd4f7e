// A folder or file on a mounted filesystem, typically a slow one such as NFS.
#pragma once

#include <memory>
#include <string>

#include "backends/local/local_walk.h"
#include "backends/source.h"

namespace feedfs {

std::unique_ptr<Source> NewLocalSource(const std::string& path, std::vector<OwnDirectory> own = {});

}  // namespace feedfs
