// The lists that datasets make of a folder's files, which are what a loader shuffles.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "prefetch/companions.h"
#include "prefetch/order.h"

namespace feedfs {

// What a loader has been seen to read.
struct IndexClues {
  EntryId scope = kRootEntry;
  std::set<std::string, std::less<>> extensions;  // In lower case.
  std::vector<CompanionRule::Form> companions;    // Which are not in the list.

  bool operator==(const IndexClues&) const = default;
};

// Different from each other, the likeliest first. It takes a pass over the folder.
Result<std::vector<Order::Ptr>> MakeIndexes(const Catalog& catalog, const IndexClues& clues);

// Bytes that compare as timm's natural sort does: numbers by value, and letters in either case.
std::string NaturalKey(std::string_view text);

}  // namespace feedfs
