// What the listings of open folders need to go on from where they are.
//
// A handle is the number of the request that opened it, and so means the same to a successor. That makes anew
// what it lacks, except for the snapshot that a listing of the root has begun in, which it inherits.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/handover.h"

namespace feedfs {

// Thread-safe.
class OpenFolders {
 public:
  using ViewNames = std::map<int64_t, std::string>;  // By position.

  explicit OpenFolders(Handover& handover);
  void Close(uint64_t handle);

  // Of the root.
  void NoteListing(uint64_t handle, size_t slot);
  bool IsListing(size_t slot) const;
  // Later scratch files are not listed, or a loop that writes one for each entry might never end. It becomes
  // `latest` if there is none yet, or the listing `begins`.
  uint64_t LastScratchPosition(uint64_t handle, uint64_t latest, bool begins);
  // Of .views. Null until they are set.
  std::shared_ptr<const ViewNames> ViewNamesOf(uint64_t handle);
  void SetViewNames(uint64_t handle, std::shared_ptr<const ViewNames> names);

 private:
  struct Folder {
    std::optional<size_t> slot;
    uint64_t last_scratch_position = 0;
    std::shared_ptr<const ViewNames> view_names;
  };

  Handover& handover_;
  mutable Mutex mutex_;
  std::map<uint64_t, Folder> folders_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
