// Which of a job's machines this is.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/status.h"

namespace feedfs {

struct ClusterNode {
  // "2/4", counting from 0.
  static Result<ClusterNode> Parse(std::string_view text);
  // As torchrun, Slurm or Open MPI tell it; else the only one.
  static ClusterNode FromEnvironment();

  bool is_one_of_several() const { return count > 1; }

  uint64_t index = 0;
  uint64_t count = 1;
};

}  // namespace feedfs
