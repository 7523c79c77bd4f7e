// The lists that datasets make of a folder's files, which are what a loader shuffles.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "prefetch/order/order.h"
#include "prefetch/order/sidecars.h"

namespace feedfs {

// What a loader has been seen to read.
struct IndexClues {
  EntryId scope = kRootEntry;
  std::set<std::string, std::less<>> extensions;  // In lower case.
  std::vector<SidecarRule::Form> sidecars;        // Which are not in the list.

  bool operator==(const IndexClues&) const = default;
};

// About what it takes to find a folder's order and to follow it.
inline constexpr uint64_t kOrderBytesPerFile = 64;

// Different from each other, the likeliest first. It takes a pass over the folder. kNoSpace if that needs
// more than `memory`; natural order, which needs most, is the first to be left out.
Result<std::vector<Order::Ptr>> MakeIndexes(const Catalog& catalog, const IndexClues& clues,
                                            uint64_t memory = UINT64_MAX);

// Bytes that compare as timm's natural sort does: numbers by value, and letters in either case.
std::string NaturalKey(std::string_view text);

}  // namespace feedfs
