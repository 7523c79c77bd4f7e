// What `view show` reports on, as text, as JSON or as a page: a stored view, or any source with a recipe.
#pragma once

#include "dataset/dataset.h"
#include "views/catalog_labels.h"

namespace feedfs {

struct ShownView {
  static Result<ShownView> Load(DatasetConfig config);
  const Catalog& catalog() const { return dataset->catalog(); }

  std::string name;
  bool is_stored = false;
  std::unique_ptr<Dataset> dataset;
  ViewDescription description;  // Of a plain listing, only the recipe and the labels.
  std::vector<std::string> columns;
  LabelsByPart counts;
};

}  // namespace feedfs
