// Notices that an epoch has begun, and tells which folders it runs over.
//
// Browsing reads a few files; an epoch reads many different ones in a short time. From the latest of them the
// scope is found by descending from the root. Where nearly all lie in a few children, each well represented,
// the reader is evidently avoiding the others, and the search goes on within those few: so train/ is chosen
// and not test/, or two classes of ten. Where they are spread thinly, the folder as a whole is being read.
//
// A reader that goes through folders in order shows only one at a time. When it comes to a third, their
// parent is chosen, with less evidence.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/clock.h"
#include "catalog/catalog.h"
#include "prefetch/fill/scope.h"

namespace feedfs {

struct Epoch {
  std::vector<Scope> scopes;
  bool shuffled = false;
};

// Not thread-safe.
class EpochDetector {
 public:
  static constexpr size_t kFilesForEpoch = 48;

  explicit EpochDetector(const Catalog& catalog) : catalog_(catalog) {}

  // For the files that no fill covers. Returns an epoch when this read completes the evidence for one.
  // A large file that is read in scattered parts holds many samples, and so counts as several files.
  std::optional<Epoch> OnFileRead(const Entry& file, TimePoint now, bool is_scattered = false);

 private:
  struct Read {
    EntryId file;
    EntryId folder;
    TimePoint time;
  };
  using Lineage = std::vector<Entry>;  // A file's folders, from the root down.

  Result<Epoch> Judge() const;
  Result<Lineage> LineageOf(EntryId folder) const;
  void Descend(const std::vector<const Lineage*>& reads, size_t depth, std::vector<Scope>& scopes) const;
  std::optional<Scope> ThirdSibling() const;

  const Catalog& catalog_;
  std::deque<Read> reads_;  // Oldest first. A file is there as often as it counts.
  // By parent: the folders that were chosen by themselves, one after another.
  std::map<EntryId, std::set<EntryId>> chosen_alone_;
};

}  // namespace feedfs
