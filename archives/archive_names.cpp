#include "archives/archive_names.h"

#include <strings.h>

#include <algorithm>
#include <array>

#include "base/path.h"
#include "base/text.h"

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

struct VolumeName {
  std::string whole;
  std::string_view counter;  // Its end.
  bool is_disk = false;      // A zip's own kind of part, whose last is called as the whole is.
};

std::optional<VolumeName> ParseVolumeName(std::string_view path) {
  const bool is_number = !path.empty() && path.back() >= '0' && path.back() <= '9';
  std::string_view rest =
      path.substr(0, path.find_last_not_of(is_number ? "0123456789" : "abcdefghijklmnopqrstuvwxyz") + 1);
  std::string_view counter = path.substr(rest.size());
  if (is_number && counter.size() >= 2 && EndsWith(rest, ".z") && !NameOf(path).starts_with("._"))
    return VolumeName{std::string(rest) + (rest.ends_with('z') ? "ip" : "IP"), counter, true};
  // As split names them if its prefix ends in no mark.
  if (!is_number && counter.size() > 2 && WithoutArchiveExtension(path.substr(0, path.size() - 2)))
    return VolumeName{std::string(path.substr(0, path.size() - 2)), path.substr(path.size() - 2)};
  if (counter.starts_with("part")) counter.remove_prefix(4);
  const auto drop_mark = [&] { rest.remove_suffix(!rest.empty() && Has("._-", rest.back()) ? 1 : 0); };
  drop_mark();
  if (EndsWith(rest, "part")) {
    rest.remove_suffix(4);
    drop_mark();
  }
  if (counter.size() < (is_number ? 1U : 2U) || !WithoutArchiveExtension(rest)) return std::nullopt;
  return VolumeName{std::string(rest), counter};
}

std::string CounterAfter(std::string counter) {
  const auto [first, last] = counter.front() <= '9' ? std::pair('0', '9') : std::pair('a', 'z');
  for (size_t place = counter.size(); place-- > 0; counter[place] = first) {
    if (counter[place]++ != last) return counter;
  }
  return '1' + counter;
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

std::optional<std::string> WholeOfFirstPart(std::string_view path) {
  const std::optional<VolumeName> name = ParseVolumeName(path);
  if (!name || !(HasOnly(name->counter, "a") || ParseUnsigned(name->counter).value_or(2) <= 1))
    return std::nullopt;
  return name->whole;
}

std::vector<std::string> PartsFrom(std::string_view first,
                                   const std::function<bool(const std::string&)>& exists) {
  const VolumeName name = ParseVolumeName(first).value();
  const std::string stem(first.substr(0, first.size() - name.counter.size()));
  const bool follows_zero =
      ParseUnsigned(name.counter) == 1 && exists(stem + std::string(name.counter.size(), '0'));
  if (follows_zero || exists(name.whole) != name.is_disk) return {};
  std::vector<std::string> parts;
  for (std::string counter(name.counter); exists(stem + counter);) {
    parts.push_back(stem + counter);
    counter = CounterAfter(counter);
    // GNU split goes on from yz to zaaa, and from 89 to 9000.
    if (!exists(stem + counter) && HasAnyOf(counter.substr(0, 1), "z9") &&
        HasAnyOf(counter.substr(counter.size() - 1), "a0"))
      counter.append(2, counter.back());
  }
  if (name.is_disk) parts.push_back(name.whole);
  return parts;
}

bool LooksLikeOtherArchive(std::string_view path) {
  constexpr std::array<std::string_view, 7> kOthers = {".7z",     ".7z.001",   ".rar",  ".tar.lz4",
                                                       ".tar.lz", ".tar.lzma", ".tar.Z"};
  if (std::ranges::any_of(kOthers, [&](std::string_view end) { return EndsWith(path, end); })) return true;
  const std::optional<VolumeName> name = ParseVolumeName(path);
  return name && (name->counter.front() <= 'b' && name->counter != "asc" && name->counter != "bak");
}

}  // namespace feedfs
