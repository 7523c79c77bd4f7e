#include "cli/syntax/values.h"

#include "base/text.h"
#include "tables/numbers.h"

namespace feedfs {

Result<Duration> ParseInterval(std::string_view text) {
  // As for watch(1), a bare number is seconds.
  Result<Duration> time = ParseDuration(std::string(text) + (HasOnly(text, "0123456789.") ? "s" : ""));
  if (time.ok() && *time < 100ms) return InvalidError("it must be at least 100ms");
  return time;
}

Result<uint64_t> ParseCacheSize(std::string_view text) {
  Result<uint64_t> size = ParseSize(text);
  // More likely a forgotten unit than a wish, and obeying it would empty the cache.
  if (size.ok() && *size > 0 && *size < 256 * kKiB)
    return InvalidError(FormatSize(*size) + " is too small; add a unit, as in 50G, or give 0 for no cache");
  return size;
}

Result<uint64_t> ParseSeed(std::string_view text) {
  if (const std::optional<uint64_t> seed = ParseUnsigned(text)) return *seed;
  return InvalidError("it must be a whole number from 0 up");
}

Result<std::vector<float>> ParseChannels(std::string_view text) {
  std::vector<float> values;
  for (const std::string_view part : Split(text, ',')) {
    const std::optional<double> value = ParseNumber(Trim(part));
    if (!value) return InvalidError("it must be numbers with commas between, such as 0.5,0.5,0.5");
    values.push_back(static_cast<float>(*value));
  }
  return values;
}

Result<std::string> NonEmpty(std::string_view text) {
  if (Trim(text).empty()) return InvalidError("it is empty; give a value, or leave the flag out");
  return std::string(text);
}

}  // namespace feedfs
