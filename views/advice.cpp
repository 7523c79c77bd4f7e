#include "views/advice.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/log.h"
#include "base/text.h"
#include "tables/numbers.h"
#include "tables/unicode.h"
#include "views/field.h"
#include "views/select/sampling.h"
#include "views/view.h"

namespace feedfs {
namespace {

void WarnOfSpellings(const LabelCounts& labels) {
  std::unordered_map<std::string, std::string_view> folded;
  for (const auto& [name, files] : labels) {
    const auto [twin, is_new] = folded.emplace(FoldCase(name), name);
    if (is_new) continue;
    return LogWarning(
        "{} and {} count as different labels; if they are one, give --label-from 'lower(label)'",
        Quoted(twin->second), Quoted(name));
  }
}

void WarnOfMissingMarks(const LabelCounts& labels) {
  for (const auto& [name, files] : labels) {
    if (name.empty() || name == "none" || !IsMissingMark(name)) continue;
    return LogWarning(
        "{0} counts as a label; if it means that there is none, give --label-from \"nullif(label, {0})\"",
        Quoted(name));
  }
}

void WarnOfLists(const LabelCounts& labels) {
  std::unordered_set<std::string_view> names;
  for (const auto& [name, files] : labels) names.insert(name);
  const auto is_label = [&](std::string_view part) { return !part.empty() && names.contains(Trim(part)); };
  for (const auto& [name, files] : labels) {
    for (const char separator : std::string_view("|;, ")) {
      if (!Has(name, separator) || !std::ranges::all_of(Split(name, separator), is_label)) continue;
      return LogWarning("{} counts as one label; if it is several, give --label-from \"split(label, '{}')\"",
                        Quoted(name), separator);
    }
  }
}

}  // namespace

void AdviseOnLabels(const LabelCounts& labels) {
  WarnOfSpellings(labels);
  WarnOfMissingMarks(labels);
  WarnOfLists(labels);
}

Status CheckStacking(const FileSet& files, const Recipe& recipe) {
  if (!recipe.Mentions("label") || Field::Find(files, "label")->column() != nullptr) return {};
  for (const Input& input : files.inputs) {
    const Result<ViewDescription> view = ViewDescription::Of(*input.catalog);
    if (!view.ok() || input.top.id != kRootEntry || !input.folder.empty()) continue;
    if (Has(view->recipe.layout, "{split}") && !view->recipe.layout.starts_with("{split}/")) continue;
    const Result<Splitter> split = Splitter::Parse(view->recipe.split);
    const auto is_named = [&](const std::string& part) {
      return Has(recipe.Expressions(), "'" + part + "'");
    };
    if (!split.ok() || std::ranges::any_of(split->names(), is_named)) continue;
    return InvalidError(
        "label is the top folder, which in {} is a part of the split; for the folder below it, give "
        "--label-from \"regexp_extract(path, '/(.*?)/')\", or for the part, '^(.*?)/' in its place",
        input.name);
  }
  return {};
}

}  // namespace feedfs
