#include "base/path.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "base/text.h"

namespace feedfs {

std::string_view TopFolderOf(std::string_view path) {
  const size_t slash = path.find('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view WithoutExtension(std::string_view path) {
  size_t dot = path.size();
  while (dot > 0 && path[dot - 1] != '.' && path[dot - 1] != '/') --dot;
  return dot > 1 && path[dot - 1] == '.' && path[dot - 2] != '/' ? path.substr(0, dot - 1) : path;
}

bool IsWithin(std::string_view inner, std::string_view outer) {
  return inner.starts_with(outer) &&
         (outer.ends_with('/') || inner.size() == outer.size() || inner[outer.size()] == '/');
}

std::string HomeDirectory() {
  if (std::string home = GetEnv("HOME"); !home.empty()) return home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(getuid(), &entry, buffer.data(), buffer.size(), &found);
  return found == nullptr ? "" : found->pw_dir;
}

std::string ExpandTilde(const std::string& path) {
  return path.starts_with("~/") ? HomeDirectory() + path.substr(1) : path;
}

std::string ResolvePath(const std::string& path) {
  std::error_code error;
  std::filesystem::path resolved = "/";
  // Part by part and with readlink alone, which the kernel answers for a mount point that is dead or hung.
  for (const std::filesystem::path& part : std::filesystem::absolute(path, error).relative_path()) {
    if (part.empty() || part == ".") continue;
    resolved = part == ".." ? resolved.parent_path() : resolved / part;
    std::array<char, 1> target{};
    if (readlink(resolved.c_str(), target.data(), target.size()) < 0) continue;
    if (auto real = std::filesystem::canonical(resolved, error); !error) resolved = std::move(real);
  }
  return resolved;
}

Result<std::string> LocateUserDirectory(const std::string& path, const char* flag, const char* variable,
                                        const char* xdg_variable, const char* xdg_default) {
  std::string root = path.empty() ? GetEnv(variable) : path;
  if (root.empty()) {
    const std::string xdg = GetEnv(xdg_variable);
    root = (xdg.starts_with('/') ? xdg : xdg_default) + "/feedfs";
  }
  if (root.starts_with("~/") && HomeDirectory().empty())
    return InvalidError(std::string("this user has no home directory; set ") + flag);
  return ResolvePath(ExpandTilde(root));
}

}  // namespace feedfs
