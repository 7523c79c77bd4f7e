// How a mount stores the scores that are reported to it.
#pragma once

#include <string>

#include "dataset/tree.h"

namespace feedfs {

// It logs why, when storing begins to fail.
ScoreSink ScoreSinkFor(const std::string& data_dir);

}  // namespace feedfs
