#include "views/advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/log.h"
#include "base/text.h"
#include "views/numbers.h"
#include "views/unicode.h"
#include "views/view.h"

namespace feedfs {
namespace {

void WarnOfSpellings(const LabelCounts& labels) {
  std::unordered_map<std::string, std::string_view> folded;
  for (const auto& [name, files] : labels) {
    const auto [twin, is_new] = folded.emplace(FoldCase(name), name);
    if (is_new) continue;
    return LogWarning(
        fmt::format("{} and {} count as different labels; if they are one, give --label-from 'lower(label)'",
                    Quoted(twin->second), Quoted(name)));
  }
}

void WarnOfMissingMarks(const LabelCounts& labels) {
  for (const auto& [name, files] : labels) {
    if (name.empty() || name == "none" || !IsMissingMark(name)) continue;
    return LogWarning(
        fmt::format("{0} counts as a label; if it means that there is none, give --label-from "
                    "\"nullif(label, {0})\"",
                    Quoted(name)));
  }
}

void WarnOfLists(const LabelCounts& labels) {
  std::unordered_set<std::string_view> names;
  for (const auto& [name, files] : labels) names.insert(name);
  const auto is_label = [&](std::string_view part) { return !part.empty() && names.contains(Trim(part)); };
  for (const auto& [name, files] : labels) {
    for (const char separator : std::string_view("|;, ")) {
      if (name.find(separator) == std::string::npos || !std::ranges::all_of(Split(name, separator), is_label))
        continue;
      return LogWarning(
          fmt::format("{} counts as one label; if it is several, give --label-from \"split(label, '{}')\"",
                      Quoted(name), separator));
    }
  }
}

bool LooksLikeAnnotation(std::string_view path, std::string_view other) {
  const auto extension = [](std::string_view of) { return ToLower(of.substr(WithoutExtension(of).size())); };
  const auto in_masks = [](std::string_view of) {
    return ToLower(DirOf(of)).find("mask") != std::string::npos;
  };
  return DirOf(path) != DirOf(other) &&
         (extension(path) != extension(other) || in_masks(path) != in_masks(other));
}

}  // namespace

void AdviseOnLabels(const LabelCounts& labels) {
  WarnOfSpellings(labels);
  WarnOfMissingMarks(labels);
  WarnOfLists(labels);
}

void AdviseOnGroups(const FileSet& files, const Recipe& recipe) {
  constexpr FileId kLookedAt = 64;
  if (!recipe.group.empty() || !files.groups.empty() || (recipe.sample + recipe.split).empty()) return;
  const auto stem_of = [&](FileId file) { return NameOf(WithoutExtension(files.paths[file])); };
  std::unordered_map<std::string_view, FileId> lonely;
  for (FileId file = 0; file < files.size(); file += files.size() / kLookedAt + 1)
    lonely.emplace(stem_of(file), file);
  const size_t enough = lonely.size() / 2;
  for (FileId file = 0; file < files.size(); ++file) {
    const auto twin = lonely.find(stem_of(file));
    if (twin == lonely.end() || !LooksLikeAnnotation(files.paths[file], files.paths[twin->second])) continue;
    if (lonely.size() <= enough + 1) {
      return LogWarning(
          fmt::format("{} and {} count as two samples; if they are one, give --group '{{stem}}'",
                      files.Describe(twin->second), files.Describe(file)));
    }
    lonely.erase(twin);
  }
}

void AdviseOnStacking(const FileSet& files, const Recipe& recipe) {
  std::string texts = recipe.group + recipe.layout;
  for (const std::string& condition : recipe.where) texts += condition;
  const bool uses_label = !recipe.sample.empty() || ToLower(texts).find("label") != std::string::npos;
  if (!uses_label || Field::Find(files, "label")->column() != nullptr) return;
  for (const Input& input : files.inputs) {
    const Result<ViewDescription> view = ViewDescription::Of(*input.catalog);
    if (!view.ok() || view->recipe.split.empty() || input.top.id != kRootEntry) continue;
    return LogWarning(fmt::format(
        "label is the top folder, which in {} is a part of the split; for the folder below it, give "
        "--label-from \"regexp_extract(path, '/(.*?)/')\"",
        input.name));
  }
}

}  // namespace feedfs
