// What a refresh has changed, for people.
#pragma once

#include "views/store/view_changes.h"

namespace feedfs {

// A line for each kind of change, with examples.
void PrintChanges(const ViewChanges& changes);

}  // namespace feedfs
