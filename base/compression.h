// Zstandard, a whole buffer at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace feedfs {

std::string Compress(std::string_view bytes);
// None if `frame` is damaged, or would inflate to more than `limit`.
std::optional<std::string> Decompress(std::string_view frame, uint64_t limit);

}  // namespace feedfs
