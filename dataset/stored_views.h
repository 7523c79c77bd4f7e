// Makes, refreshes, removes, exports and imports stored views, and tells the running mounts.
#pragma once

#include "dataset/config.h"
#include "views/store/view_changes.h"

namespace feedfs {

Result<std::shared_ptr<Catalog>> CreateView(DatasetConfig config, const std::string& name, bool replace);
// By its own recipe, but for the flags of `config` that may mend it.
Result<std::shared_ptr<Catalog>> RefreshView(const DatasetConfig& config, const std::string& name,
                                             ViewChanges& changes);
Status RemoveView(const DatasetConfig& config, const std::string& name);
// As ViewStore::Prune.
Result<uint64_t> PruneView(const DatasetConfig& config, const std::string& name, uint64_t last);
// For commands that take a view's bare name as well as a SOURCE. A word that is no path either is taken for a
// name.
std::string AsViewIfNamed(const DatasetConfig& config, const std::string& argument);
Status ExportViewTo(const DatasetConfig& config, const std::string& name, const std::string& place,
                    bool replace, mode_t umask);
// An empty `name` becomes the one that it was exported under.
Result<std::shared_ptr<Catalog>> ImportViewFrom(const DatasetConfig& config, const std::string& place,
                                                std::string& name, bool replace);

}  // namespace feedfs
