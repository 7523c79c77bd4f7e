#include "backends/net/dates.h"

#include <curl/curl.h>

#include <array>
#include <chrono>
#include <ctime>

#include "base/text.h"

namespace feedfs {
namespace {

// Later times would not fit in nanoseconds.
int64_t Plausible(int64_t time) { return time > 0 && time < INT64_MAX / kNanosPerSecond ? time : 0; }

}  // namespace

int64_t ParseIsoTime(std::string_view text) {
  if (text.size() < 19) return 0;
  const auto field = [&](size_t at, size_t size) {
    return static_cast<int>(ParseUnsigned(text.substr(at, size)).value_or(0));
  };
  const std::chrono::year_month_day date = std::chrono::year(field(0, 4)) / field(5, 2) / field(8, 2);
  if (!date.ok()) return 0;
  int seconds = field(11, 2) * 3600 + field(14, 2) * 60 + field(17, 2);
  if (const size_t sign = text.find_first_of("+-", 19); sign < text.size() - 4)
    seconds -= (text[sign] == '-' ? -60 : 60) * (field(sign + 1, 2) * 60 + field(text.size() - 2, 2));
  return Plausible(std::chrono::sys_seconds(std::chrono::sys_days(date)).time_since_epoch().count() +
                   seconds);
}

int64_t ParseHttpTime(std::string_view text) {
  return Plausible(curl_getdate(std::string(text).c_str(), nullptr));
}

std::string FormatUtc(int64_t time, const char* format) {
  const std::time_t seconds = time;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace feedfs
