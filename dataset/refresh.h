// Takes a mount's snapshot again, while another process still serves the earlier one.
#pragma once

#include "dataset/dataset.h"
#include "views/store/view_changes.h"

namespace feedfs {

class Refresh {
 public:
  // Lists the sources, and looks at the stored views that the mount has opened.
  static Result<Refresh> Prepare(DatasetConfig config, Handover& handover);
  const Dataset& dataset() const { return *dataset_; }
  const ViewChanges& changes() const { return changes_; }
  // Those under .views that have a newer version.
  const std::vector<std::string>& views() const { return views_; }
  bool changes_anything() const { return changes_root_ || !views_.empty(); }

  // Makes it what is handed over. No process may be serving.
  Status Commit(Handover& handover) const;

 private:
  std::unique_ptr<Dataset> dataset_;
  std::shared_ptr<Catalog> before_;
  ViewChanges changes_;
  bool changes_root_ = false;
  std::vector<std::string> views_;
};

}  // namespace feedfs
