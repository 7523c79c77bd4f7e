#include "dataset/refresh.h"

#include <fcntl.h>

#include "base/text.h"

namespace feedfs {
namespace {

// For two with the same files: whether their empty folders, their times and what they leave out agree too.
Result<bool> LookAlike(const Catalog& one, const Catalog& other) {
  if (one.root().end != other.root().end || one.info().left_out != other.info().left_out ||
      one.info().origins != other.info().origins)
    return false;
  for (EntryId id = kRootEntry; id < one.root().end; ++id) {
    FEEDFS_ASSIGN(const Entry ours, one.Get(id));
    FEEDFS_ASSIGN(const Entry theirs, other.Get(id));
    if (ours.inode_number != theirs.inode_number || ours.mtime_ns != theirs.mtime_ns) return false;
  }
  return true;
}

bool IsStored(const KeptTree& view, const ViewStore& store) {
  const Result<Fd> stored = OpenFile(store.PathOf(view.view_name), O_RDONLY);
  return stored.ok() && Catalog::TrailerOf(*stored) == Catalog::TrailerOf(view.file);
}

}  // namespace

Result<Refresh> Refresh::Prepare(DatasetConfig config, Handover& handover) {
  const KeptRoot root = KeptRoot::Inherit(handover).value();
  const std::map<size_t, KeptTree> trees = InheritTrees(handover);
  Refresh refresh;
  FEEDFS_ASSIGN(refresh.before_, Catalog::Open(trees.at(root.slot).file));
  config.max_age = {};
  FEEDFS_ASSIGN(refresh.dataset_,
                Dataset::Load(root.recipe, config, root.recipe.HasSteps() ? refresh.before_.get() : nullptr));
  const std::shared_ptr<Catalog>& after = refresh.dataset_->loaded().catalog;
  if (root.recipe.HasSteps() && after->root().files == 0) return NothingIsLeft();
  FEEDFS_ASSIGN(refresh.changes_, CompareViews(refresh.before_, after));
  FEEDFS_ASSIGN(const bool is_same, refresh.changes_.empty() ? LookAlike(*refresh.before_, *after) : false);
  refresh.changes_root_ = !is_same;
  const Result<ViewStore> store = ViewStore::Locate(config.data_dir);
  for (const auto& [slot, tree] : trees) {
    if (tree.has_name && store.ok() && !IsStored(tree, *store)) refresh.views_.push_back(tree.view_name);
  }
  return refresh;
}

Status Refresh::Commit(Handover& handover) const {
  KeptRoot root = KeptRoot::Inherit(handover).value();
  const std::map<size_t, KeptTree> trees = InheritTrees(handover);
  root.new_views.insert(root.new_views.end(), views_.begin(), views_.end());
  if (changes_root_) {
    for (size_t i = 0; i < root.origins.size(); ++i) {
      const std::pair origin(root.origins[i], before_->info().origins.at(i));
      if (!IsIn(origin, root.earlier_origins)) root.earlier_origins.push_back(origin);
    }
    FEEDFS_ASSIGN(root.slot,
                  FreeSlotAfter(trees.rbegin()->first, [&](size_t slot) { return trees.contains(slot); }));
    root.recipe = dataset_->recipe();
    root.uri = dataset_->loaded().uri;
    root.origins = dataset_->loaded().origins;
    root.is_new = true;
    KeepTree(handover, root.slot, {}, dataset_->catalog().file().get());
  }
  root.Keep(handover);
  return {};
}

}  // namespace feedfs
