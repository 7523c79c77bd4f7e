// From what a zip stores of a member to its bytes.
#pragma once

#include "base/status.h"
#include "catalog/member.h"

namespace feedfs {

// Without its name and extra fields.
inline constexpr size_t kLocalHeaderSize = 30;

// Where the data begins in `step`, from its first bytes. The directory does not tell.
Result<uint64_t> SizeOfLocalHeader(std::string_view header, const Step& step);
Status CheckCrc(uint32_t crc, const Step& step);
// `stored` is all of step.stored().
Result<std::string> Unzip(const Step& step, std::string_view stored);

}  // namespace feedfs
