// Turns the text of a flag into its value, or says what is wrong with it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/status.h"
#include "base/units.h"

namespace feedfs {

template <uint64_t kLeast>
Result<uint64_t> ParseSizeFrom(std::string_view text) {
  Result<uint64_t> size = ParseSize(text);
  if (size.ok() && *size < kLeast)
    return InvalidError("it must be at least " + std::to_string(kLeast / kMiB) + "M");
  return size;
}

Result<Duration> ParseInterval(std::string_view text);
Result<uint64_t> ParseCacheSize(std::string_view text);
Result<uint64_t> ParseSeed(std::string_view text);
Result<std::vector<float>> ParseChannels(std::string_view text);
// An empty value is likelier a shell variable that is not set than a wish for the default.
Result<std::string> NonEmpty(std::string_view text);

}  // namespace feedfs
