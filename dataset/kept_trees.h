// What a successor needs to serve the same trees under the same node ids: each one's catalog, by its slot.
#pragma once

#include "base/handover.h"
#include "dataset/tree.h"
#include "views/recipe.h"

namespace feedfs {

struct KeptTree {
  std::string view_name;  // Empty for a root.
  uint64_t view_id = 0;
  bool has_name = false;  // That name still leads to it.
  Fd file;                // Of an inherited one.
};

// `file` is given the first time.
void KeepTree(Handover& handover, size_t slot, const KeptTree& tree, int file = -1);
void DropTree(Handover& handover, size_t slot);
std::map<size_t, KeptTree> InheritTrees(Handover& handover);

// Which tree is at the mount's root. It is one item, so that a refresh changes it in one step.
struct KeptRoot {
  static std::optional<KeptRoot> Inherit(Handover& handover);
  void Keep(Handover& handover) const;

  size_t slot = 0;
  Recipe recipe;    // With its paths resolved.
  std::string uri;  // These two as in LoadedTree.
  std::vector<Origin> origins;
  // Those of earlier roots, which other trees may still read from: as they were reached, and as they were
  // stored.
  std::vector<std::pair<Origin, Origin>> earlier_origins;
  // What a refresh has replaced, while the kernel may not know of that yet.
  bool is_new = false;
  std::vector<std::string> new_views;
};

}  // namespace feedfs
