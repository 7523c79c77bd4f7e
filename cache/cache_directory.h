// The layout of the cache directory. All of it is disposable, and all of it is private to its user.
// A folder's name carries the version of the format in it, so another version's files are never misread.
#pragma once

#include <string>

#include "base/status.h"

namespace feedfs {

struct CacheDirectory {
  // `path` if it is not empty, else $FEEDFS_CACHE_DIR, else feedfs in the XDG cache. Creates nothing.
  static Result<CacheDirectory> Locate(const std::string& path);

  // Creates the directory. Fails if that cannot be done or another user owns it; but not on a full disk,
  // where a mount goes on without a cache.
  Status Prepare() const;
  bool IsOnNetwork() const;

  // On a network filesystem each host has its own, since LMDB's locks do not reach between hosts.
  std::string blocks() const;
  std::string listings() const { return root + "/listings-v1"; }
  std::string logs() const { return root + "/logs"; }

  std::string root;
};

}  // namespace feedfs
