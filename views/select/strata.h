// Gathers files into samples, and samples into strata by their labels.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "views/field.h"
#include "views/file_set.h"
#include "views/select/sampling.h"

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

// They are numbered in the order of their keys, which is a random one.
struct Samples {
  static constexpr uint32_t kNone = UINT32_MAX;

  // `rows` are those that count, and `keys` has each file's SampleKey. A sample with several labels counts
  // under the rarest, which is the one that could least afford to lose it.
  static Samples Of(const FileSet& files, const std::vector<bool>& rows, const std::vector<Hash128>& keys,
                    uint64_t seed);
  size_t size() const { return stratum.size(); }

  std::vector<uint32_t> of_file;
  std::vector<uint32_t> stratum;
  size_t strata = 0;  // Some may be empty.
  bool labelled = false;
};

}  // namespace feedfs
