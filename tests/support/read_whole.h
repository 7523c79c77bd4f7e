// Reads a file of a dataset as a mount would.
#pragma once

#include <unistd.h>

#include "base/thread.h"
#include "dataset/dataset.h"
#include "tests/support/support.h"

namespace feedfs::test {

inline Result<std::string> ReadWhole(const Dataset& dataset, std::string_view path) {
  FEEDFS_ASSIGN(const Dataset::Place place, dataset.Resolve(path));
  Answer answer;
  place.tree->reader.Read(place.entry, {0, place.entry.size}, ThreadId(), answer.callback());
  return answer.Wait();
}

}  // namespace feedfs::test
