// Sees to it that a sample keeps every class in every part.
#pragma once

#include <functional>
#include <vector>

#include "views/select/strata.h"

namespace feedfs {

class ClassCover {
 public:
  // `cells` has for each row the class and part that it is in, or UINT32_MAX. It may be empty.
  ClassCover(const FileSet& files, const Samples& samples, const std::vector<uint32_t>& cells);

  // Whether `chosen` has a sample in each cell in which `offered` has one. Both are by sample.
  bool IsMetBy(const std::vector<bool>& chosen, const std::vector<bool>& offered) const;

  // Chooses the first sample of each cell in `order`, and then others in that order until one does not fit
  // `room`. If not even the former fit, it leaves `chosen` as it is.
  void Choose(const std::vector<uint32_t>& order, const std::function<uint64_t(uint32_t sample)>& cost,
              uint64_t room, std::vector<bool>& chosen) const;

 private:
  std::vector<std::pair<uint32_t, uint32_t>> places_;  // A sample, and a cell that it is in.
  uint32_t cells_ = 0;
};

}  // namespace feedfs
