// The views in the data directory, one file each, and their earlier versions. A view is replaced whole or not
// at all, and is on the disk by the time a call returns. Any number of processes may share the directory.
//
// NAME@N is version N of the view NAME, unless a view has that very name.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "views/store/view_history.h"

namespace feedfs {

// `data_dir` if that is not empty, else $FEEDFS_DATA_DIR, else feedfs in the XDG data. Creates nothing.
Result<std::string> LocateDataDirectory(const std::string& data_dir);

class ViewStore {
 public:
  static Result<ViewStore> Locate(const std::string& data_dir);
  static Status CheckName(std::string_view name);

  const std::string& directory() const { return directory_; }
  std::string PathOf(const std::string& name) const;
  // Without the @N of a version.
  std::string ViewOf(const std::string& name) const { return Parse(name).view; }
  // Sorted.
  Result<std::vector<std::string>> Names() const;
  // kNotFound only if there is no such view.
  Result<std::shared_ptr<Catalog>> Open(const std::string& name) const;
  // Fails if `name` is invalid or a version's, or unless `replace`, taken.
  Status CheckWritable(const std::string& name, bool replace) const;

  struct Version {
    uint64_t number = 0;
    std::string name;
    time_t saved_at = 0;
  };
  // Oldest first.
  Result<std::vector<Version>> VersionsOf(const std::string& name) const;

  // `write` fills an empty file with the view's catalog, and `check` may still refuse that. It tells whether
  // that is a new version, so that the one which it replaces is to be kept.
  using Writer = std::function<Status(const Fd& file)>;
  using Checker = std::function<Result<bool>(const std::shared_ptr<Catalog>& view)>;
  Result<std::shared_ptr<Catalog>> Save(const std::string& name, bool replace, const Writer& write,
                                        const Checker& check) const;
  // A view with all its versions, or one earlier version.
  Status Remove(const std::string& name) const;
  // Removes all but the `last` versions, which is at least 1, and returns how many that were.
  Result<uint64_t> Prune(const std::string& name, uint64_t last) const;

 private:
  explicit ViewStore(std::string directory) : directory_(std::move(directory)) {}
  struct Named {
    std::string view;
    std::optional<uint64_t> version;
  };
  Named Parse(const std::string& name) const;
  std::string FileOf(const std::string& view) const;
  ViewHistory HistoryOf(const std::string& view) const;
  // `how` is as for flock.
  Fd LockDirectory(int how) const;
  Status NoSuchView(const std::string& name) const;
  void RemoveAbandoned() const;

  std::string directory_;
};

}  // namespace feedfs
