// The findings of feedfs doctor.
#pragma once

#include <string>
#include <vector>

#include "backends/source.h"

namespace feedfs {

// Prints each finding as it is made, unless JSON is wanted at the end.
class Checkup {
 public:
  enum class Verdict { kOk, kWarning, kFailed };

  explicit Checkup(bool json) : json_(json) {}

  void Add(const std::string& check, Verdict verdict, const std::string& detail);
  // Fails if any check did.
  Status Finish() const;

 private:
  struct Finding {
    std::string check;
    Verdict verdict;
    std::string detail;
  };

  const bool json_;
  std::vector<Finding> findings_;
};

// Lists a little of `source`, and reads some of it past the cache.
void CheckSource(Source& source, Checkup& checkup);

}  // namespace feedfs
