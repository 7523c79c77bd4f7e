// Draws a sample of groups of files, in each label's proportion.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "views/file_set.h"
#include "views/sampling.h"

namespace feedfs {

// Numbers the labels as they come. NULL is "", and has the number 0.
class LabelNumbers {
 public:
  explicit LabelNumbers(const FileSet& files) : label_(*Field::Find(files, "label")) {}

  uint32_t Of(RowId row);
  const std::vector<std::string>& names() const { return names_; }

 private:
  const Field label_;
  std::vector<std::string> names_ = {""};
  std::unordered_map<std::string, uint32_t> numbers_ = {{"", 0}};
  uint32_t latest_ = 0;
  std::string scratch_;
};

// `rows` are those that count, and `keys` has each file's SampleKey. A group with several labels counts under
// the rarest, which is the one that could least afford to lose it. Returns whether each file is chosen.
std::vector<bool> DrawSample(const FileSet& files, const std::vector<bool>& rows,
                             const std::vector<Hash128>& keys, const SampleSize& size, uint64_t seed);

}  // namespace feedfs
