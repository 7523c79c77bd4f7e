// The Mersenne Twister, MT19937, and its constants.
#pragma once

#include <cstdint>
#include <random>

namespace feedfs {

inline constexpr uint32_t kTwisterWords = 624;
inline constexpr uint32_t kTwisterShift = 397;
inline constexpr uint32_t kTwisterMatrix = 0x9908b0df;
inline constexpr uint32_t kTwisterMultiplier = 1'812'433'253;
inline constexpr uint32_t kTemperB = 0x9d2c5680;
inline constexpr uint32_t kTemperC = 0xefc60000;

// std::mt19937 with words of 32 bits instead of 64, which is faster.
using Twister =
    std::mersenne_twister_engine<uint32_t, 32, kTwisterWords, kTwisterShift, 31, kTwisterMatrix, 11,
                                 0xffffffff, 7, kTemperB, 15, kTemperC, 18, kTwisterMultiplier>;

}  // namespace feedfs
