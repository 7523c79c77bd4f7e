// The checks of feedfs doctor: whether a daemon would work on this machine, and with these sources.
#pragma once

#include "dataset/config.h"

namespace feedfs {

// Takes each finding as it is made.
class Checkup {
 public:
  enum class Verdict { kOk, kWarning, kFailed };
  virtual ~Checkup() = default;
  virtual void Add(const std::string& check, Verdict verdict, const std::string& detail) = 0;
};

void RunChecks(const DatasetConfig& config, Checkup& checkup);
// Lists a little of `source`, and reads some of it past the cache.
void CheckSource(Source& source, Checkup& checkup);

}  // namespace feedfs
