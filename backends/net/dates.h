// Times as stores write them. All are whole seconds since 1970, and 0 stands for text that is no time.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace feedfs {

// "2024-01-01T00:00:00.000Z", or with an offset such as +01:00.
int64_t ParseIsoTime(std::string_view text);
// "Mon, 01 Jan 2024 00:00:00 GMT".
int64_t ParseHttpTime(std::string_view text);
// `format` is strftime's.
std::string FormatUtc(int64_t time, const char* format);

}  // namespace feedfs
