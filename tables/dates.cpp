#include "tables/dates.h"

#include <re2/re2.h>

#include <array>
#include <chrono>

#include "base/text.h"

namespace feedfs {
namespace {

struct Spelt {
  int year = 0;
  int month = 0;
  int day = 0;
  bool either_order = false;  // Then `day` came first.
  std::string time;           // All that follows the date.
};

// 0 if it is none.
int MonthCalled(const std::string& word) {
  constexpr std::array<std::string_view, 12> kMonths = {"january",   "february", "march",    "april",
                                                        "may",       "june",     "july",     "august",
                                                        "september", "october",  "november", "december"};
  for (size_t i = 0; i < kMonths.size(); ++i) {
    if (kMonths[i].starts_with(ToLower(word))) return static_cast<int>(i) + 1;
  }
  return 0;
}

// A year of two digits is not read: 01/02/03 has three readings.
std::optional<Spelt> SplitDate(std::string_view text) {
  static const RE2 year_first(R"((\d{4})[-/.:](\d\d?)[-/.:](\d\d?)(\D.*|))");
  static const RE2 compact(R"(([12]\d{3})(\d\d)(\d\d)())");
  static const RE2 year_last(R"((\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})(\D.*|))");
  static const RE2 day_and_name(
      R"((?:[A-Za-z]+, )?(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?([A-Za-z]{3,9})[.,]?[-/ ]?(\d{4})(\D.*|))");
  static const RE2 name_and_day(
      R"((?:[A-Za-z]+, )?([A-Za-z]{3,9})\.?[-/ ](\d\d?)(?:st|nd|rd|th)?,?[-/ ](\d{4})(\D.*|))");
  if (text.size() < 8 || text.size() > 64) return std::nullopt;
  const re2::StringPiece cell(text.data(), text.size());
  Spelt date;
  std::string name;
  if (RE2::FullMatch(cell, year_first, &date.year, &date.month, &date.day, &date.time) ||
      RE2::FullMatch(cell, compact, &date.year, &date.month, &date.day, &date.time))
    return date;
  date.either_order = RE2::FullMatch(cell, year_last, &date.day, &date.month, &date.year, &date.time);
  if (date.either_order) return date;
  if (!RE2::FullMatch(cell, day_and_name, &date.day, &name, &date.year, &date.time) &&
      !RE2::FullMatch(cell, name_and_day, &name, &date.day, &date.year, &date.time))
    return std::nullopt;
  date.month = MonthCalled(name);
  return date;
}

// With a space before it, or empty for midnight.
std::optional<std::string> ReadTime(const std::string& text) {
  static const RE2 clock(
      R"((?i)(?:T|,? +|_)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d*?)0*)?)?(?:[ \x{a0}\x{202f}]?([ap])\.?m\.?)? ?(?:Z|UTC|GMT|[-+]00:?00|([-+]\d\d:?\d\d))?)");
  if (text.empty()) return "";
  int hour = 0;
  std::string minute;
  std::string second;
  std::string fraction;
  std::string half;
  std::string zone;
  if (!RE2::FullMatch(text, clock, &hour, &minute, &second, &fraction, &half, &zone) || hour > 23)
    return std::nullopt;
  if (!half.empty()) hour = hour % 12 + (ToLower(half) == "p" ? 12 : 0);
  if (second == "00" && fraction.empty()) second.clear();
  if (hour == 0 && minute == "00" && second.empty() && zone.empty()) return "";
  return fmt::format(" {:02}:{}{}{}{}{}{}", hour, minute, second.empty() ? "" : ":", second,
                     fraction.empty() ? "" : ".", fraction, zone);
}

}  // namespace

DateOrder DateOrderOf(const StringList& values) {
  bool day_first = false;
  bool month_first = false;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string_view text = values[i];
    // Quickly past what cannot begin as 1/2/ or 01/02/ does.
    const size_t mark = text.substr(0, 3).find_first_of("-/.");
    if (mark == std::string_view::npos || text.substr(mark + 1, 4).find(text[mark]) == std::string_view::npos)
      continue;
    const std::optional<Spelt> date = SplitDate(text);
    if (!date || !date->either_order) continue;
    day_first |= date->day > 12;
    month_first |= date->month > 12;
  }
  return day_first == month_first ? DateOrder::kUnclear
         : day_first              ? DateOrder::kDayFirst
                                  : DateOrder::kMonthFirst;
}

bool LooksLikeDate(std::string_view text) {
  static const RE2 parts(
      R"((?s)(?:\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?[-/. ]+\pL{3,}[-/., ]+\d\d|\pL{3,}\.? \d\d?,? \d{4}|\pL+, \w+ \w+,? \d{4}|\d{4}[-/.:年]\d\d?[-/.:月]\d).*)");
  return RE2::FullMatch({text.data(), text.size()}, parts);
}

bool IsIsoDate(std::string_view text) {
  static const RE2 start(R"(^\d{4}-[01]\d($|-))");
  return RE2::PartialMatch({text.data(), text.size()}, start);
}

Result<std::string> ReadDate(std::string_view text, DateOrder order) {
  std::optional<Spelt> date = SplitDate(text);
  const std::optional<std::string> time = date ? ReadTime(date->time) : std::nullopt;
  if (!time && IsIsoDate(text)) return std::string(text);
  if (date && date->either_order) {
    if (order == DateOrder::kUnclear && date->day != date->month && date->day <= 12 && date->month <= 12)
      return InvalidError("may have the day or the month first, and its column does not show which");
    if (date->month > 12 || (date->day <= 12 && order == DateOrder::kMonthFirst))
      std::swap(date->day, date->month);
  }
  if (!time || !(std::chrono::year(date->year) / date->month / date->day).ok())
    return InvalidError("is no date that feedfs can read");
  return fmt::format("{:04}-{:02}-{:02}{}", date->year, date->month, date->day, *time);
}

}  // namespace feedfs
