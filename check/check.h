// Tells, before a run, what would spoil it.
#pragma once

#include "check/findings.h"
#include "dataset/config.h"

namespace feedfs {

inline constexpr std::string_view kCheckTableHeader = "checked_file,problem,problem_detail";

struct CheckOptions {
  bool is_quick = false;  // It reads only annotations.
  bool wants_table = false;
  std::string earlier_table;  // The one that it will replace.
};

struct Checked {
  CheckReport report;
  // CSV with a row for each sample's file, by its path in the recipe's sources. `problem` is empty for those
  // that a clean view keeps.
  std::string table;
};

Result<Checked> CheckDataset(DatasetConfig config, const CheckOptions& options);

}  // namespace feedfs
