// The one place where bytes become text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace feedfs {

// Whether iconv knows `encoding`.
Status CheckEncoding(const std::string& encoding);

// As UTF-8. A failure names the line. A NUL is not text.
Result<std::string> ConvertToUtf8(std::string_view bytes, const std::string& encoding);

// A whole file as UTF-8, with no byte order mark. It is in UTF-8, in UTF-16 with its mark, or else in
// `encoding`, which may be empty.
Result<std::string> DecodeText(std::string_view bytes, const std::string& encoding = "");

// They may end in LF, CR LF or CR. As with Split, the last may be empty.
std::vector<std::string_view> SplitLines(std::string_view text);

}  // namespace feedfs
