#include "archives/archive_names.h"

#include <strings.h>

#include <algorithm>
#include <array>

#include "base/path.h"

namespace feedfs {
namespace {

constexpr std::array<std::string_view, 12> kExtensions = {".tar",     ".zip",      ".tar.gz", ".tgz",
                                                          ".tar.zst", ".tar.zstd", ".tzst",   ".tar.bz2",
                                                          ".tbz2",    ".tbz",      ".tar.xz", ".txz"};
// PyTorch's examples call a checkpoint model.pth.tar, though it is no tar.
constexpr std::array<std::string_view, 3> kCheckpoints = {".pth.tar", ".pt.tar", ".ckpt.tar"};

bool EndsWith(std::string_view path, std::string_view end) {
  return path.size() >= end.size() &&
         strncasecmp(path.data() + path.size() - end.size(), end.data(), end.size()) == 0;
}

}  // namespace

std::optional<std::string_view> WithoutArchiveExtension(std::string_view path) {
  const auto ends_it = [&](std::string_view end) { return EndsWith(path, end); };
  const auto* extension = std::ranges::find_if(kExtensions, ends_it);
  // macOS keeps the attributes of a.zip in ._a.zip.
  if (extension == kExtensions.end() || std::ranges::any_of(kCheckpoints, ends_it) ||
      NameOf(path).starts_with("._")) {
    return std::nullopt;
  }
  return path.substr(0, path.size() - extension->size());
}

bool IsZipName(std::string_view path) { return EndsWith(path, ".zip"); }

}  // namespace feedfs
