// Paths as text, and where they lead.
#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "base/status.h"

namespace feedfs {

// What follows the last slash.
inline std::string_view NameOf(std::string_view path) {
  const void* slash = path.empty() ? nullptr : memrchr(path.data(), '/', path.size());
  return slash == nullptr ? path : std::string_view(static_cast<const char*>(slash) + 1, path.end());
}
// What comes before the name: with the slash, and without.
inline std::string_view FolderOf(std::string_view path) {
  return path.substr(0, path.size() - NameOf(path).size());
}
inline std::string_view DirOf(std::string_view path) {
  return path.substr(0, std::max<size_t>(FolderOf(path).size(), 1) - 1);
}
std::string_view TopFolderOf(std::string_view path);
// The dot that begins a name starts no extension.
std::string_view WithoutExtension(std::string_view path);
// With its dot.
inline std::string_view ExtensionOf(std::string_view path) {
  return path.substr(WithoutExtension(path).size());
}
// Whether the resolved path `inner` is `outer` or lies below it.
bool IsWithin(std::string_view inner, std::string_view outer);

// $HOME, else the user's entry in the password database, else "".
std::string HomeDirectory();
// Shells leave the tilde of --flag=~/x alone.
std::string ExpandTilde(const std::string& path);
// Absolute, with no trailing slash, and with symbolic links resolved as far as the path can be reached.
std::string ResolvePath(const std::string& path);
// One of feedfs's own directories, resolved: `path`, the value of `flag`, if it is not empty; else the
// variable `variable`; else feedfs in the variable `xdg_variable` or in `xdg_default`. Creates nothing.
Result<std::string> LocateUserDirectory(const std::string& path, const char* flag, const char* variable,
                                        const char* xdg_variable, const char* xdg_default);

}  // namespace feedfs
