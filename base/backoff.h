// The pause before a retry: exponential, with jitter so that failed requests do not return together.
#pragma once

#include <algorithm>
#include <random>

#include "base/clock.h"

namespace feedfs {

// `failures` counts the attempts that failed in a row, from 1.
inline Duration Backoff(int failures) {
  constexpr Duration kFirst = 40ms;
  constexpr Duration kLongest = 5s;
  thread_local std::minstd_rand random(std::random_device{}());
  const Duration ceiling = std::min(kLongest, kFirst * (1 << std::clamp(failures - 1, 0, 16)));
  return Duration(std::uniform_int_distribution(ceiling.count() / 4, ceiling.count())(random));
}

}  // namespace feedfs
