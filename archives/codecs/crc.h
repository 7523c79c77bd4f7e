// The CRC-32 of zip and gzip.
#pragma once

#include <cstdint>
#include <string_view>

namespace feedfs {

// Goes on from `crc`, which is 0 at first.
uint32_t Crc32(uint32_t crc, std::string_view bytes);

}  // namespace feedfs
