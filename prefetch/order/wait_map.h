// How a job fared when it last read each region of a catalog. A recent average alone would forget the
// training set's waits during a validation pass.
#pragma once

#include <algorithm>
#include <array>

#include "catalog/entry.h"

namespace feedfs {

class WaitMap {
 public:
  struct Shares {
    double waits = 0;
    double mispredictions = 0;  // Files that no order foresaw.
    EntryId example = kRootEntry;
  };

  explicit WaitMap(uint64_t entries) : region_size_(entries / kRegions + 1) {}

  void NoteFile(EntryId file) {
    Region& region = regions_[file / region_size_];
    ++region.files;
    region.shares.waits *= 1 - region.weight();
    region.shares.mispredictions *= 1 - region.weight();
    region.shares.example = file;
  }
  // These are for a file that has been noted.
  void NoteWait(EntryId file) { Raise(file, &Shares::waits); }
  void NoteMisprediction(EntryId file) { Raise(file, &Shares::mispredictions); }

  // Each region counts for as many of its files as were read. The example is from the one with most waits.
  Shares Total() const {
    Shares total;
    double files = 0;
    double most_waits = 0;
    for (const Region& region : regions_) {
      const auto count = static_cast<double>(std::min(region.files, region_size_));
      files += count;
      total.waits += count * region.shares.waits;
      total.mispredictions += count * region.shares.mispredictions;
      if (count * region.shares.waits <= most_waits) continue;
      most_waits = count * region.shares.waits;
      total.example = region.shares.example;
    }
    return files == 0 ? total : Shares{total.waits / files, total.mispredictions / files, total.example};
  }

 private:
  static constexpr size_t kRegions = 16;

  struct Region {
    // Of its latest file.
    double weight() const { return 1 / static_cast<double>(std::clamp<uint64_t>(files, 1, 8)); }

    uint64_t files = 0;
    Shares shares;
  };

  void Raise(EntryId file, double Shares::*share) {
    Region& region = regions_[file / region_size_];
    region.shares.*share = std::min(1.0, region.shares.*share + region.weight());
  }

  uint64_t region_size_;
  std::array<Region, kRegions> regions_;
};

}  // namespace feedfs
