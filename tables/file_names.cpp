#include "tables/file_names.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "base/hash.h"
#include "base/path.h"
#include "base/text.h"
#include "tables/dates.h"

namespace feedfs {
namespace {

enum class Letter { kNone, kDigit, kSmall, kCapital };

Letter LetterOf(char c) {
  if (c >= '0' && c <= '9') return Letter::kDigit;
  if (c >= 'A' && c <= 'Z') return Letter::kCapital;
  return (c >= 'a' && c <= 'z') || static_cast<unsigned char>(c) >= 0x80 ? Letter::kSmall : Letter::kNone;
}

// By FileKind.
constexpr std::array<std::string_view, kChunkKind> kExtensionsOfKinds = {
    "jpg jpeg jfif png webp bmp gif tif tiff ppm pgm jp2 jxl avif heic exr dcm nii nrrd mha mhd ome",
    "mp4 avi mov mkv webm mpg mpeg",
    "wav flac mp3 ogg opus m4a",
    "npy npz pt pth h5 hdf5 mat pkl ply pcd",
    "txt json jsonl xml csv tsv yaml yml cls md",
};

const std::unordered_map<std::string_view, FileKind>& KnownExtensions() {
  static const auto known = [] {
    std::unordered_map<std::string_view, FileKind> kinds;
    for (FileKind kind = 0; kind < kExtensionsOfKinds.size(); ++kind) {
      for (const std::string_view extension : Split(kExtensionsOfKinds[kind], ' ')) kinds[extension] = kind;
    }
    return kinds;
  }();
  return known;
}

std::string LowerExtension(std::string_view path) {
  return ToLower(path.substr(std::min(path.size(), WithoutExtension(path).size() + 1)));
}

bool IsPacking(std::string_view extension) {
  return extension == "gz" || extension == "bz2" || extension == "xz" || extension == "zst" ||
         extension == "tar";
}

}  // namespace

std::string_view TakeWord(std::string_view& name) {
  while (!name.empty() && LetterOf(name.front()) == Letter::kNone) name.remove_prefix(1);
  size_t size = std::min<size_t>(1, name.size());
  for (; size < name.size(); ++size) {
    const Letter before = LetterOf(name[size - 1]);
    const Letter here = LetterOf(name[size]);
    const bool ends_initials = before == Letter::kCapital && here == Letter::kCapital &&
                               size + 1 < name.size() && LetterOf(name[size + 1]) == Letter::kSmall;
    if (ends_initials || (here != before && (before != Letter::kCapital || here != Letter::kSmall))) break;
  }
  const std::string_view word = name.substr(0, size);
  name.remove_prefix(size);
  return word;
}

std::string_view WithoutLastWord(std::string_view name) {
  size_t before = 0;
  size_t end = 0;
  for (std::string_view rest = name; !TakeWord(rest).empty();)
    before = std::exchange(end, name.size() - rest.size());
  return name.substr(0, before);
}

bool HasDigit(std::string_view text) {
  return std::ranges::any_of(text, [](char c) { return LetterOf(c) == Letter::kDigit; });
}

std::string LettersOf(std::string_view name) {
  std::string letters;
  std::ranges::copy_if(name, std::back_inserter(letters),
                       [](char c) { return LetterOf(c) > Letter::kDigit; });
  return letters;
}

std::string_view CommonFolder(std::string_view one, std::string_view other) {
  return FolderOf({one.begin(), std::ranges::mismatch(one, other).in1});
}

bool AreInDifferentParts(std::string_view one, std::string_view other) {
  one = PartName::Of(one).part;
  other = PartName::Of(other).part;
  return !one.empty() && !other.empty() && one != other;
}

bool NamesAPiece(std::string_view name) {
  static const std::vector<std::string_view> pieces = Split(
      "shard chunk batch part date day patient case subject sub speaker spk session study series scan scene "
      "video clip seq sequence song track episode run",
      ' ');
  const std::string letters = ToLower(LettersOf(name));
  return HasDigit(name) && (LooksLikeDate(name) || IsIn(letters, pieces) || letters.ends_with("shard"));
}

PartName PartName::Of(std::string_view name) {
  static const std::unordered_map<std::string_view, std::string_view> parts = {
      {"train", "train"}, {"training", "train"}, {"trainval", "train"}, {"val", "val"},
      {"valid", "val"},   {"validation", "val"}, {"dev", "val"},        {"eval", "val"},
      {"test", "test"},   {"testing", "test"},   {"holdout", "test"},   {"fold", "fold"},
      {"trn", "train"},   {"tst", "test"}};
  PartName named;
  for (std::string word; !(word = ToLower(TakeWord(name))).empty();) {
    if (const auto found = parts.find(word); found != parts.end()) {
      named.part = found->second;
    } else if (LetterOf(word.front()) != Letter::kDigit) {
      named.rest += word;
    }
  }
  return named;
}

FileKind KindOfFile(std::string_view path) {
  std::string extension = LowerExtension(path);
  if (IsPacking(extension)) extension = LowerExtension(WithoutExtension(path));
  if (const auto found = KnownExtensions().find(extension); found != KnownExtensions().end())
    return found->second;
  if (!extension.empty() && HasOnly(NameOf(path), "0123456789.")) return kChunkKind;
  return kChunkKind + 1 + static_cast<FileKind>(HashTo64(extension) >> 33);
}

bool IsNamedAsImage(std::string_view path) {
  constexpr std::array<std::string_view, 11> kExtensions = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp",
                                                            ".gif", ".tif",  ".tiff", ".ppm", ".pgm"};
  return std::ranges::count(kExtensions, ToLower(ExtensionOf(path))) > 0;
}

std::string_view WithoutFormats(std::string_view path) {
  path = WithoutExtension(path);
  for (std::string extension; !(extension = LowerExtension(path)).empty(); path = WithoutExtension(path)) {
    if (!IsPacking(extension) && !KnownExtensions().contains(extension)) break;
  }
  return path;
}

}  // namespace feedfs
