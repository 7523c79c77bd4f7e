// What the workers of one job have read that no known order explains, and what that says of their batches.
#pragma once

#include <vector>

#include "base/clock.h"
#include "prefetch/order/order.h"
#include "prefetch/order/sidecars.h"

namespace feedfs {

// One reader's samples, from the first that was not explained.
struct Trace {
  std::vector<FileNumber> files;
  std::vector<float> pauses;  // Before each: the seconds that it spent on anything but waiting for the mount.
  std::vector<FileNumber> latest;  // Its last few, which may lie far beyond `files`.
};

struct Evidence {
  TimePoint time;
  bool waiting = true;             // Otherwise no seed is worth a search.
  std::vector<Trace> workers;      // In the order in which they were started.
  std::vector<FileNumber> latest;  // Of them all, if there are enough for EndOfStretch.
  std::vector<SidecarRule> sidecars;
  std::vector<Order::Ptr> earlier;  // Orders that have been followed, the latest first.
  Order::Ptr outrun;                // An index whose end the job has gone past, if there is one.
};

// The threads of a pool take files as they come. If `files` fill most of a stretch of `order`, returns its
// last place.
std::optional<uint32_t> EndOfStretch(const Order& order, std::span<const FileNumber> files);

// Two files that may be at the places 0 and PairSearch::kSecondPlace.
struct PairGuess {
  FileNumber first;
  FileNumber second;
  double chance;
};

// Which read is at the second place depends on the batch size. Usual sizes are likelier, and so are those at
// whose multiples the workers pause, to collate. Guesses whose read has yet to happen are left out.
std::vector<PairGuess> GuessPairs(const std::vector<Trace>& workers);

// The reads of `trace` that may be the first of an epoch, with their chances.
std::vector<std::pair<size_t, double>> GuessStarts(const Trace& trace);

}  // namespace feedfs
