#include "cache/cache_directory.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

namespace feedfs {

Result<CacheDirectory> CacheDirectory::Locate(const std::string& path) {
  std::string root = path.empty() ? GetEnv("FEEDFS_CACHE_DIR") : path;
  if (root.empty()) {
    const std::string xdg = GetEnv("XDG_CACHE_HOME");
    root = (xdg.starts_with('/') ? xdg : "~/.cache") + "/feedfs";
  }
  // Shells leave the tilde of --cache-dir=~/x alone.
  if (root.starts_with("~/")) {
    const std::string home = HomeDirectory();
    if (home.empty()) return Status(Code::kInvalid, "this user has no home directory; set --cache-dir");
    root.replace(0, 1, home);
  }
  return CacheDirectory{ResolvePath(root)};
}

Status CacheDirectory::Prepare() const {
  const std::string remedy = "; choose another with --cache-dir";
  if (const Status made = MakeDirectories(root); !made.ok() && made.code() != Code::kNoSpace) {
    return {made.code(), "cannot create the cache directory: " + made.message() + remedy};
  }
  // The root itself may be a scratch disk that everyone can write to.
  for (const std::string& folder : {blocks(), listings(), logs()}) {
    const Status made = MakeDirectories(folder);
    if (made.code() == Code::kDenied)
      return {made.code(), "cannot use the cache directory: " + made.message() + remedy};
    if (struct stat info{}; stat(folder.c_str(), &info) == 0 && info.st_uid != geteuid()) {
      return {Code::kDenied, "the cache in " + root + " belongs to another user" + remedy};
    }
  }
  return {};
}

bool CacheDirectory::IsOnNetwork() const {
  constexpr std::array<uint32_t, 10> kNetworkTypes = {
      0x6969,      // NFS
      0xff534d42,  // CIFS
      0xfe534d42,  // SMB2
      0x0bd00bd0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00c36400,  // CephFS
      0x18031977,  // Weka
      0x5346414f,  // AFS
      0x01021997,  // 9P
  };
  struct statfs disk {};
  return statfs(root.c_str(), &disk) == 0 &&
         std::ranges::find(kNetworkTypes, static_cast<uint32_t>(disk.f_type)) != kNetworkTypes.end();
}

std::string CacheDirectory::HostSuffix() const {
  utsname host{};
  if (!IsOnNetwork() || uname(&host) != 0) return "";
  return "-" + HashTo128(host.nodename).ToHex();
}

}  // namespace feedfs
