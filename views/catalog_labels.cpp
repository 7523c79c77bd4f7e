#include "views/catalog_labels.h"

#include <algorithm>

#include "tables/file_names.h"
#include "tables/unicode.h"
#include "views/groups/file_roles.h"
#include "views/select/sampling.h"
#include "views/view.h"

namespace feedfs {
namespace {

// As operator[], which makes a string for every look.
auto& ValueAt(auto& map, std::string_view key) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : map[std::string(key)];
}

// Of the folder that its layout names by the label, if that is the same for all files.
std::optional<size_t> DepthOfLabel(const Recipe& recipe) {
  const size_t at = ("/" + recipe.layout).find("/{label}/");
  const std::string_view before = std::string_view(recipe.layout).substr(0, at);
  if (at == std::string::npos || Has(before, "{dir") || Has(before, "{path")) return std::nullopt;
  return std::ranges::count(before, '/') + (recipe.split.empty() || Has(recipe.layout, "{split}") ? 0 : 1);
}

}  // namespace

Result<CatalogLabels> CatalogLabels::Of(const Catalog& catalog) {
  CatalogLabels labels;
  const Result<ViewDescription> view = ViewDescription::Of(catalog);
  if (view.ok()) labels.label_depth_ = DepthOfLabel(view->recipe);
  if (view.ok() && !view->recipe.split.empty()) {
    FEEDFS_ASSIGN(const Splitter splitter, Splitter::Parse(view->recipe.split));
    labels.parts_ = Parts(splitter.names());
  }
  FEEDFS_TRY(
      catalog.ForEachFile(kRootEntry, catalog.root().end, [&](const Entry& file, std::string_view path) {
        if (file.role == FileRole::kSample) labels.parts_.Note(path);
        return true;
      }));
  labels.parts_.Analyse();
  FEEDFS_ASSIGN(labels.values_, StoredValues::Of(catalog));
  for (size_t number = 0; number < labels.values_.columns.size(); ++number) {
    if (FoldCase(labels.values_.columns[number].name) == "label") labels.label_ = number;
  }
  return labels;
}

std::string_view CatalogLabels::ClassFolderOf(std::string_view path) const {
  if (!label_depth_) return parts_.ClassOf(path);
  for (size_t depth = 0; depth < *label_depth_; ++depth) path = SplitAt(path, '/').second;
  return TopFolderOf(path);
}

std::vector<std::string_view> CatalogLabels::LabelsOf(uint64_t number, const Entry& file,
                                                      std::string_view path) const {
  if (file.role != FileRole::kSample) return {};
  if (!label_) return {ClassFolderOf(path)};
  std::vector<std::string_view> labels;
  for (RowId row = values_.first_row[number]; row < values_.first_row[number + 1]; ++row)
    labels.push_back((*label_column())[row]);
  return labels;
}

Result<LabelsByPart> LabelsByPart::Of(const Catalog& catalog, const CatalogLabels& labels) {
  LabelsByPart counts;
  uint64_t number = 0;
  FEEDFS_TRY(
      catalog.ForEachFile(kRootEntry, catalog.root().end, [&](const Entry& file, std::string_view path) {
        const std::string_view part = labels.parts().Of(path);
        if (!part.empty()) ++ValueAt(counts.parts, part);
        std::vector<std::string_view> own = labels.LabelsOf(number++, file, path);
        std::ranges::sort(own);
        own.erase(std::ranges::unique(own).begin(), own.end());
        for (const std::string_view label : own) ++ValueAt(ValueAt(counts.by_label, label), part);
        return true;
      }));
  return counts;
}

LabelCounts LabelsByPart::Totals() const {
  LabelCounts totals;
  for (const auto& [label, in_parts] : by_label) {
    uint64_t& total = totals.emplace_back(label, 0).second;
    for (const auto& [part, files] : in_parts) total += files;
  }
  std::ranges::stable_sort(totals, std::greater(), &LabelCounts::value_type::second);
  return totals;
}

bool MayBeClassFolder(std::string_view name) {
  // As KITTI's image_2 is, it may be numbered. label_2 could be a class.
  return !name.empty() && !IsGenericFolder(name.substr(0, name.find_last_not_of("0123456789") + 1)) &&
         !NamesAPiece(name) && (!IsAnnotationFolder(name) || !name.ends_with('s'));
}

}  // namespace feedfs
