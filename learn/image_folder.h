// A folder of class folders, read by plain calls as any loader does it. It knows nothing of mounts.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"

namespace feedfs {

struct ImageFolder {
  struct Sample {
    std::string path;
    int64_t label = 0;
  };

  // With the samples, labels and order of torchvision's.
  static Result<ImageFolder> Scan(const std::string& root);

  int64_t classes = 0;
  std::vector<Sample> samples;
};

}  // namespace feedfs
