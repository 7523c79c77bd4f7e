// The layout of the cache directory. All of it is disposable, and all of it is private to its user.
// A folder's name carries the version of the format in it, so another version's files are never misread.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace feedfs {

struct CacheDirectory {
  // The values of --cache-dir, each once; or if there are none, $FEEDFS_CACHE_DIR, else feedfs in the XDG
  // cache. Creates nothing.
  static Result<std::vector<CacheDirectory>> LocateAll(const std::vector<std::string>& paths);
  // The first of those. The others hold only blocks.
  static Result<CacheDirectory> Locate(const std::vector<std::string>& paths);

  // Creates the directory. Fails if that cannot be done or another user owns it; but not on a full disk,
  // where a mount goes on without a cache.
  Status Prepare() const;

  // On a network filesystem each host has its own of these three: LMDB's locks do not reach between hosts,
  // and a file that one host replaces vanishes under the others.
  std::string blocks() const { return root + "/blocks-v1" + HostSuffix(); }
  std::string listings() const { return root + "/listings-v1" + HostSuffix(); }
  std::string indexes() const { return root + "/indexes-v1" + HostSuffix(); }
  // The lookahead's code, for `feedfs run`.
  std::string python() const { return root + "/python"; }
  std::string logs() const { return root + "/logs"; }

  std::string HostSuffix() const;

  std::string root;
};

// For people: "/a and /b".
std::string RootsOf(const std::vector<CacheDirectory>& directories);

}  // namespace feedfs
