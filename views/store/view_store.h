// The views in the data directory, one file each. A view is replaced whole or not at all, and is on the disk
// by the time a call returns. Any number of processes may share the directory.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "catalog/catalog.h"

namespace feedfs {

// `data_dir` if that is not empty, else $FEEDFS_DATA_DIR, else feedfs in the XDG data. Creates nothing.
Result<std::string> LocateDataDirectory(const std::string& data_dir);

class ViewStore {
 public:
  static Result<ViewStore> Locate(const std::string& data_dir);
  static Status CheckName(std::string_view name);

  const std::string& directory() const { return directory_; }
  std::string PathOf(const std::string& name) const;
  // Sorted.
  Result<std::vector<std::string>> Names() const;
  // kNotFound only if there is no such view.
  Result<std::shared_ptr<Catalog>> Open(const std::string& name) const;
  // Fails if `name` is invalid or taken.
  Status CheckFree(const std::string& name) const;

  // `write` fills an empty file with the view's catalog, and `check` may still refuse that.
  using Writer = std::function<Status(const Fd& file)>;
  using Checker = std::function<Status(const std::shared_ptr<Catalog>& view)>;
  Result<std::shared_ptr<Catalog>> Save(const std::string& name, bool replace, const Writer& write,
                                        const Checker& check) const;
  Status Remove(const std::string& name) const;

 private:
  explicit ViewStore(std::string directory) : directory_(std::move(directory)) {}
  Status NoSuchView(const std::string& name) const;
  void RemoveAbandoned() const;

  std::string directory_;
};

}  // namespace feedfs
