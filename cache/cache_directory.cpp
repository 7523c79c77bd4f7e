#include "cache/cache_directory.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"

namespace feedfs {

Result<CacheDirectory> CacheDirectory::Locate(const std::string& path) {
  FEEDFS_ASSIGN(std::string root,
                LocateUserDirectory(path, "--cache-dir", "FEEDFS_CACHE_DIR", "XDG_CACHE_HOME", "~/.cache"));
  return CacheDirectory{std::move(root)};
}

Status CacheDirectory::Prepare() const {
  const std::string remedy = "; choose another with --cache-dir";
  if (const Status made = MakeDirectories(root); !made.ok() && made.code() != Code::kNoSpace)
    return made.Wrap("cannot create the cache directory: ", remedy);
  // The root itself may be a scratch disk that everyone can write to.
  for (const std::string& folder : {blocks(), listings(), indexes(), logs()}) {
    const Status made = MakeDirectories(folder);
    if (made.code() == Code::kDenied) return made.Wrap("cannot use the cache directory: ", remedy);
    if (struct stat info{}; stat(folder.c_str(), &info) == 0 && info.st_uid != geteuid())
      return DeniedError("the cache in " + root + " belongs to another user" + remedy);
  }
  return {};
}

std::string CacheDirectory::HostSuffix() const {
  utsname host{};
  if (!IsOnNetwork(root) || uname(&host) != 0) return "";
  return "-" + HashTo128(host.nodename).ToHex();
}

}  // namespace feedfs
