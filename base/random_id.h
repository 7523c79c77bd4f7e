// A number that no other process is likely to choose.
#pragma once

#include <cstdint>
#include <random>

namespace feedfs {

inline uint64_t RandomId() {
  std::random_device device;
  return (uint64_t{device()} << 32) | device();
}

}  // namespace feedfs
