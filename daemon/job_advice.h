// What `status` tells the user of a job whose reads wait.
#pragma once

#include <string>

#include "dataset/tree.h"

namespace feedfs {

// Empty if its readers hardly wait.
std::string Advise(const JobReport& job, Tree& tree, const SchedulerStats& downloads);

}  // namespace feedfs
