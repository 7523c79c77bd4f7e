#include "cache/cache_directory.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/hash.h"

namespace feedfs {

Result<std::vector<CacheDirectory>> CacheDirectory::LocateAll(const std::vector<std::string>& paths) {
  std::vector<CacheDirectory> all;
  for (const std::string& path : paths.empty() ? std::vector<std::string>(1) : paths) {
    FEEDFS_ASSIGN(std::string root,
                  LocateUserDirectory(path, "--cache-dir", "FEEDFS_CACHE_DIR", "XDG_CACHE_HOME", "~/.cache"));
    // Two paths may lead to one directory, as through a bind mount.
    const auto is_same = [&](const CacheDirectory& other) {
      std::error_code missing;
      return other.root == root || std::filesystem::equivalent(other.root, root, missing);
    };
    if (std::ranges::none_of(all, is_same)) all.push_back({std::move(root)});
  }
  return all;
}

Result<CacheDirectory> CacheDirectory::Locate(const std::vector<std::string>& paths) {
  FEEDFS_ASSIGN(std::vector<CacheDirectory> all, LocateAll(paths));
  return std::move(all.front());
}

std::string RootsOf(const std::vector<CacheDirectory>& directories) {
  std::string text;
  for (const CacheDirectory& each : directories)
    text += (text.empty() ? "" : &each == &directories.back() ? " and " : ", ") + each.root;
  return text;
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
