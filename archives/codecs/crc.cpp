#include "archives/codecs/crc.h"

#include <libdeflate.h>

namespace feedfs {

uint32_t Crc32(uint32_t crc, std::string_view bytes) {
  return bytes.empty() ? crc : libdeflate_crc32(crc, bytes.data(), bytes.size());
}

}  // namespace feedfs
