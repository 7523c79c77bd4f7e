// What differs between two trees, such as two versions of a view.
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
  // If ImageFolder would give a class that both have another number, a sentence that says so.
  std::string renumbered;

  bool empty() const { return added.files + removed.files + changed.files + relabelled.files == 0; }
};

struct Comparison {
  // The same path in each tree.
  using Pair = std::pair<EntryId, EntryId>;

  size_t examples = 5;
  // For trees that need not be of one source. It is asked about different objects of one size, and tells of
  // each pair whether their bytes are equal. Values then count only if both trees are views.
  std::function<Result<std::vector<bool>>(const std::vector<Pair>&)> are_equal;
};

Result<ViewChanges> CompareViews(const std::shared_ptr<Catalog>& before,
                                 const std::shared_ptr<Catalog>& after, const Comparison& how = {});

}  // namespace feedfs
