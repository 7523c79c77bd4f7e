#include "views/groups/group_doubts.h"

#include <fmt/format.h>

#include <map>
#include <unordered_map>

#include "base/hash.h"
#include "tables/file_names.h"

namespace feedfs {
namespace {

constexpr std::string_view kByNumber =
    R"(--group "{CAST(regexp_extract(name, '\d+') AS INTEGER)}" or the like)";

std::string AskForGroup(const FileSet& files, FileId a, FileId b, std::string_view group) {
  return fmt::format("{} and {} may be one sample; if so, give {}, and if not, --group '{{dir}}/{{stem}}'",
                     files.Describe(a), files.Describe(b), group);
}

struct FolderNames {
  uint64_t sum = 0;  // Of their hashes.
  uint64_t count = 0;
  uint64_t changes = 0;  // Of more than digits, from one name to the next.
  uint64_t letters = 0;  // A hash of the latest's.
  FileId first = 0;
  FileId last = 0;
};

}  // namespace

std::string DoubtPair(const FileSet& files, FileId a, FileId b) {
  const bool same_stem = NameOf(WithoutExtension(files.paths[a])) == NameOf(WithoutExtension(files.paths[b]));
  return AskForGroup(files, a, b, same_stem ? "--group '{stem}'" : kByNumber);
}

std::string DoubtAnnotation(const FileSet& files, FileId annotation) {
  return fmt::format(
      "{} looks like an annotation, but its name does not tell of which file; give {}, which must be the "
      "same "
      "for both, or --group '{{dir}}/{{stem}}' if they are not one sample",
      files.Describe(annotation), kByNumber);
}

std::string DoubtTwinFolders(const FileSet& files, std::span<const FileId> samples) {
  constexpr uint64_t kFewestNames = 8;
  constexpr size_t kMostTwins = 4;
  std::unordered_map<std::string_view, FolderNames> of_folder;
  FolderNames* names = nullptr;
  for (const FileId file : samples) {
    const std::string_view folder = DirOf(files.paths[file]);
    if (names == nullptr || folder != DirOf(files.paths[names->first]))
      names = &of_folder.try_emplace(folder, FolderNames{.first = file}).first->second;
    const std::string_view base = NameOf(WithoutFormats(files.paths[file]));
    const uint64_t letters = HashTo64(LettersOf(base));
    names->sum += HashTo64(base);
    names->changes += std::exchange(names->letters, letters) != letters && base.size() > 1 ? 1 : 0;
    names->last = file;
    ++names->count;
  }
  std::map<uint64_t, std::map<FileId, const FolderNames*>> twins;
  for (const auto& [folder, some] : of_folder) {
    if (some.changes > 1 && 2 * some.changes > some.count) twins[some.sum][some.first] = &some;
  }
  for (const auto& [sum, folders] : twins) {
    if (folders.size() < 2) continue;
    const FolderNames& one = *folders.begin()->second;
    const FileId twin = std::next(folders.begin())->first;
    if (folders.size() > kMostTwins) {
      if (one.count <= kMostFilesOfSample && 2 * folders.size() * one.count >= samples.size())
        return AskForGroup(files, one.first, one.last, "--group '{dir}'");
    } else if (one.count >= kFewestNames &&
               !AreInDifferentParts(DirOf(files.paths[one.first]), DirOf(files.paths[twin]))) {
      return DoubtPair(files, one.first, twin);
    }
  }
  return "";
}

}  // namespace feedfs
