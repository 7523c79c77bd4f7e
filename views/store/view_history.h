// The earlier versions of one view: a folder beside it, with the file N.view for version N. The view's own
// number is one more than the highest there, so a version that is removed leaves an empty N.pruned if it was
// the highest.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace feedfs {

// Whoever changes it holds the lock of the ViewStore.
class ViewHistory {
 public:
  explicit ViewHistory(std::string folder);

  // Ascending.
  const std::vector<uint64_t>& earlier() const { return earlier_; }
  uint64_t current() const { return current_; }
  std::string PathOf(uint64_t version) const;

  // Adds the file at `view` as the version current().
  Status Keep(const std::string& view) const;
  Status Remove(uint64_t version) const;
  Status RemoveAll() const;

 private:
  const std::string folder_;
  std::vector<uint64_t> earlier_;
  uint64_t current_ = 1;
};

}  // namespace feedfs
