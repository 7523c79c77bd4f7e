// Guesses where to divide a range of keys that has not been listed yet.
//
// Keys are read as numbers whose digits are characters: after a digit come the higher digits, after a letter
// the later letters. The places that varied within the last page are too fine to cut at, and those that the
// range's bounds share are fixed. Of the places between, the most significant is spread over evenly. Each of
// the others gets one cut, since nothing yet shows which of them the keys really vary at.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedfs {

// At most `count` ascending strings of UTF-8, each above `page_last` and below `high`.
std::vector<std::string> ChooseCuts(std::string_view page_first, std::string_view page_last,
                                    const std::optional<std::string>& high, size_t count);

}  // namespace feedfs
