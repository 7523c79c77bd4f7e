// The labels and parts of a tree's files, as reports give them.
#pragma once

#include <map>

#include "views/parts.h"
#include "views/select/selection.h"
#include "views/store/stored_values.h"

namespace feedfs {

// A file is known by its number among the catalog's, from 0.
class CatalogLabels {
 public:
  static Result<CatalogLabels> Of(const Catalog& catalog);

  const Parts& parts() const { return parts_; }
  const StoredValues& values() const { return values_; }
  // Null if they come from the folders.
  const Column* label_column() const { return label_ ? &values_.columns[*label_] : nullptr; }
  // May be empty.
  std::string_view ClassFolderOf(std::string_view path) const;
  // One for each of its rows; NULL is "". None if it is no sample.
  std::vector<std::string_view> LabelsOf(uint64_t number, const Entry& file, std::string_view path) const;

 private:
  Parts parts_;
  StoredValues values_;
  std::optional<size_t> label_;
  std::optional<size_t> label_depth_;
};

// How many files each part has, and how many samples' files each label has in each.
struct LabelsByPart {
  static Result<LabelsByPart> Of(const Catalog& catalog, const CatalogLabels& labels);
  // Most first.
  LabelCounts Totals() const;

  std::map<std::string, uint64_t, std::less<>> parts;
  // A file in no part counts under "".
  std::map<std::string, std::map<std::string, uint64_t, std::less<>>, std::less<>> by_label;
};

// Whether a folder of this name could be a class. images and shard-003 are none.
bool MayBeClassFolder(std::string_view name);

}  // namespace feedfs
