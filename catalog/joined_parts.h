// The parts of a split archive as one object. A step of Codec::kJoined leads to it from the first part, and
// has a seek point with the name and version of each later one.
#pragma once

#include <span>

#include "backends/source.h"
#include "catalog/member.h"
#include "catalog/seek_points.h"

namespace feedfs {

// `parts` are two or more of one listing, none empty, whose keys differ only in their names.
std::pair<Step, SeekPoints> StepThatJoins(std::span<const ObjectRef> parts);
ObjectRef Joined(const ObjectRef& first, const Step& step, SeekPoints points);

}  // namespace feedfs
