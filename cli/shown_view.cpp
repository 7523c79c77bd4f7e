#include "cli/shown_view.h"

#include "dataset/stored_views.h"

namespace feedfs {

Result<ShownView> ShownView::Load(DatasetConfig config) {
  config.is_inspected = true;
  for (std::string& source : config.sources) source = AsViewIfNamed(config, source);
  FEEDFS_ASSIGN(Recipe recipe, RecipeOf(config));
  ShownView view{NameOf(recipe)};
  FEEDFS_ASSIGN(view.dataset, Dataset::Load(std::move(recipe), config));
  view.is_stored = IsView(view.dataset->loaded().uri);
  if (view.is_stored) view.name.erase(0, kViewScheme.size());
  Result<ViewDescription> description = ViewDescription::Of(view.catalog());
  if (description.status().code() == Code::kNotFound) description = ViewDescription{view.dataset->recipe()};
  FEEDFS_ASSIGN(view.description, std::move(description));
  FEEDFS_ASSIGN(const CatalogLabels labels, CatalogLabels::Of(view.catalog()));
  for (const Column& column : labels.values().columns) view.columns.push_back(column.name);
  FEEDFS_ASSIGN(view.counts, LabelsByPart::Of(view.catalog(), labels));
  // A layout with no folders has lost the labels that the source's folders gave.
  if (view.counts.by_label.size() == 1 && view.counts.by_label.contains("") &&
      !view.description.labels.empty()) {
    view.counts.by_label.clear();
  } else {
    view.description.labels = view.counts.Totals();
  }
  return view;
}

}  // namespace feedfs
