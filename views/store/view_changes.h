// What differs between two versions of a view.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "catalog/catalog.h"

namespace feedfs {

struct ViewChange {
  uint64_t files = 0;
  std::vector<std::string> examples;
};

struct ViewChanges {
  ViewChange added;
  ViewChange removed;
  ViewChange changed;     // Another object or version is at the path.
  ViewChange relabelled;  // Only its values differ.

  bool empty() const { return added.files + removed.files + changed.files + relabelled.files == 0; }
};

Result<ViewChanges> CompareViews(const std::shared_ptr<Catalog>& before,
                                 const std::shared_ptr<Catalog>& after);

}  // namespace feedfs
