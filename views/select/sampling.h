// Chooses and splits samples. Everything is drawn by integer arithmetic on hashes, so it is the same on every
// machine; and since recipes are stored, it must stay the same in every version.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "base/status.h"

namespace feedfs {

// "1000", "12.5%" or "20G".
class SampleSize {
 public:
  static Result<SampleSize> Parse(std::string_view text);
  // Of --drop-hardest: a share, which may be none. Empty is the default.
  static Result<SampleSize> ParseHardest(std::string_view text);
  // A share is rounded to the nearest. A count may exceed `available`.
  uint64_t Of(uint64_t available) const;
  // 0 unless it is a size on disk.
  uint64_t bytes() const { return bytes_; }

 private:
  uint64_t bytes_ = 0;
  uint64_t count_ = 0;
  uint64_t millionths_of_percent_ = 0;
};

enum class Method { kRandom, kKCenter, kTop, kCoverage };
// Of --select. Empty is the default.
Result<Method> ParseMethod(std::string_view text);
// Of --dedup.
Result<float> ParseSimilarity(std::string_view text);

// Shares `count` among strata of these sizes. Each gets less than one away from its exact share, and none
// gets less when `count` grows. Largest remainders would lack the second property, and highest averages the
// first; this is Tijdeman's solution of the chairman assignment problem.
std::vector<uint64_t> Apportion(std::span<const uint64_t> sizes, uint64_t count);
// The same place by place, for as long as `take` returns true.
void GiveOutPlaces(std::span<const uint64_t> sizes, uint64_t count,
                   const std::function<bool(size_t stratum)>& take);

// Identifies the sample whose --group value is `group`. Within a stratum, the lowest are chosen.
Hash128 SampleKey(std::string_view group, uint64_t seed);

// "train=80,val=20". A sample's part depends on that sample alone, so the shares are met only on average.
class Splitter {
 public:
  static Result<Splitter> Parse(std::string_view text);

  const std::vector<std::string>& names() const { return names_; }
  // `depth` is the number of splits that the input has been through. Without it, splitting a part again would
  // draw the same lots.
  size_t PartOf(const Hash128& sample, uint64_t depth) const;

 private:
  std::vector<std::string> names_;
  std::vector<uint64_t> ends_;  // Running totals of the shares.
};

}  // namespace feedfs
