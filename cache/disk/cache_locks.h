// Tells the processes that share a cache about each other, with locks that the kernel drops when one dies.
#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"
#include "base/file.h"

namespace feedfs {

class CacheLocks {
 public:
  // Counts this process among the cache's users until destruction. It returns holding the gate, or
  // fails if another has that until `deadline`.
  static Result<CacheLocks> Join(const std::string& path, TimePoint deadline);

  // Processes open and close the cache one at a time, holding the gate. Blocks.
  Status TakeGate() const;
  void ReleaseGate() const;
  // Whether no other process uses the cache. That stays so while the gate is held.
  bool IsAlone() const;

  // Announces, until destruction, that this process serves the dataset.
  void MarkMounted(uint64_t dataset) const;
  bool IsMountedByOthers(uint64_t dataset) const;
  bool HasOtherMounts() const;

 private:
  Fd file_;
};

}  // namespace feedfs
