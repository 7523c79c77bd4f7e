#include "views/annotations/resolve_names.h"

#include <algorithm>
#include <map>

#include "tables/file_names.h"
#include "tables/unicode.h"
#include "views/groups/file_roles.h"
#include "views/join/key_match.h"

namespace feedfs {
namespace {

// Returns how many it finds.
size_t LookIn(std::string base, const FileSet& files, const PathIndex& index, AnnotationFile& annotations) {
  annotations.named.clear();
  for (size_t name = 0; name < annotations.names.size(); ++name) {
    const std::optional<FileId> file =
        index.Find(base + NormaliseKey(annotations.names[name]), annotations.file);
    annotations.named.push_back(file && files.files[*file].is_sample() ? *file : kNoFileId);
  }
  annotations.base = std::move(base);
  return annotations.named.size() - std::ranges::count(annotations.named, kNoFileId);
}

// What is left of `path` without as many names as `key` has.
std::string_view BaseOf(std::string_view path, std::string_view key) {
  for (auto slashes = std::ranges::count(key, '/'); slashes > 0; --slashes) path = DirOf(path);
  return FolderOf(path);
}

// The greater, the likelier it is that the names of the file at `own` start from `base`.
auto FitOf(std::string_view base, std::string_view own, uint64_t matches) {
  const std::string_view part = PartName::Of(base).part;
  const std::string_view own_part = PartName::Of(own).part;
  const std::string_view shared(own.begin(), std::ranges::mismatch(own, base).in1);
  return std::tuple(
      !AreInDifferentParts(base, own), !part.empty() && part == own_part,
      std::ranges::none_of(Split(base.substr(FolderOf(shared).size()), '/'), IsAnnotationFolder),
      std::ranges::count(shared, '/'), matches);
}

Result<std::string_view> ChooseBase(const std::map<std::string_view, uint64_t>& matches,
                                    std::string_view own) {
  const uint64_t most =
      std::ranges::max_element(matches, {}, [](const auto& item) { return item.second; })->second;
  std::vector<std::pair<std::string_view, uint64_t>> bases(matches.begin(), matches.end());
  std::erase_if(bases, [&](const auto& base) { return 2 * base.second < most; });
  const auto fit = [&](const auto& base) { return FitOf(base.first, own, base.second); };
  std::ranges::stable_sort(bases, std::greater(), fit);
  if (bases.size() == 1 || fit(bases[0]) != fit(bases[1])) return bases[0].first;
  return InvalidError("it could be about the files of {} or of {}, of which the source should have only one",
                      Quoted(bases[0].first), Quoted(bases[1].first));
}

Status MatchAnywhere(const FileSet& files, AnnotationFile& annotations) {
  FEEDFS_ASSIGN(KeyMatches matches, MatchKeys(files, annotations.names, KeyPart::kWhole));
  std::erase_if(matches.pairs,
                [&](const KeyMatches::Pair& pair) { return !files.files[pair.file].is_sample(); });
  annotations.named.assign(annotations.names.size(), kNoFileId);
  if (matches.pairs.empty()) return {};
  const auto base_of = [&](const KeyMatches::Pair& pair) {
    const std::string key = NormaliseKey(annotations.names[pair.row]);
    return BaseOf(files.paths[pair.file],
                  std::string_view(key).substr(std::min(key.size(), matches.ignored_prefix.size())));
  };
  std::map<std::string_view, uint64_t> by_base;
  std::vector<std::optional<std::string_view>> base_of_name(annotations.names.size());
  bool is_ambiguous = false;
  for (const KeyMatches::Pair& pair : matches.pairs) {
    const std::string_view base = base_of(pair);
    const auto earlier = std::exchange(base_of_name[pair.row], base);
    by_base[base] += earlier == base ? 0 : 1;
    is_ambiguous |= earlier && earlier != base;
  }
  annotations.base = by_base.size() == 1 ? by_base.begin()->first : "";
  if (is_ambiguous) {
    FEEDFS_ASSIGN(annotations.base, ChooseBase(by_base, files.paths[annotations.file]));
  }
  // A stem stands for the sound rather than its transcript.
  const auto rank = [&](FileId file) {
    return std::pair(files.files[file].input != files.files[annotations.file].input,
                     KindOfFile(files.paths[file]));
  };
  for (const KeyMatches::Pair& pair : matches.pairs) {
    FileId& named = annotations.named[pair.row];
    if ((!is_ambiguous || base_of(pair) == annotations.base) &&
        (named == kNoFileId || rank(pair.file) < rank(named)))
      named = pair.file;
  }
  const auto& [file, row] = matches.pairs.front();
  annotations.omits_extensions =
      FoldCase(ExtensionOf(annotations.names[row])) != FoldCase(ExtensionOf(files.paths[file]));
  return {};
}

}  // namespace

Status ResolveNames(const FileSet& files, const PathIndex& index, AnnotationFile& annotations) {
  const std::string own(FolderOf(files.paths[annotations.file]));
  if (annotations.is_beside_files && LookIn(own, files, index, annotations) > 0) return {};
  const std::string above(FolderOf(DirOf(own)));
  for (const std::string& base : {own, own + "images/", above, above + "images/"}) {
    if (2 * LookIn(base, files, index, annotations) > annotations.names.size()) return {};
  }
  return MatchAnywhere(files, annotations);
}

}  // namespace feedfs
