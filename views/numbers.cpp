#include "views/numbers.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace feedfs {
namespace {

constexpr size_t kMostIntegerDigits = 18;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsWord(std::string_view text, std::string_view word) {
  return text.size() == word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
}

std::string_view Unsigned(std::string_view text) {
  return text.starts_with('-') || text.starts_with('+') ? text.substr(1) : text;
}

// The size of the mark between groups of thousands that `text` begins with, or 0.
size_t GroupMarkSize(std::string_view text, char decimal) {
  for (const std::string_view mark : {decimal == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"}) {
    if (text.starts_with(mark)) return mark.size();
  }
  return 0;
}

// `text` as ParseNumber takes it, if it is a number with the decimal mark `decimal`.
std::optional<std::string> Respell(std::string_view text, char decimal) {
  std::string plain;
  if (text.starts_with("\u2212")) {
    plain = "-";
    text.remove_prefix(3);
  }
  plain += text.substr(0, text.size() - Unsigned(text).size());
  text = Unsigned(text);
  for (bool first = true;; first = false) {
    const std::string_view digits = text.substr(0, std::ranges::find_if_not(text, IsDigit) - text.begin());
    if (!first && digits.size() != 3) return std::nullopt;
    plain += digits;
    text.remove_prefix(digits.size());
    const size_t mark = GroupMarkSize(text, decimal);
    if (mark == 0) break;
    if (first && (digits.empty() || digits.size() > 3 || digits.front() == '0')) return std::nullopt;
    text.remove_prefix(mark);
  }
  if (text.starts_with(decimal)) {
    plain += '.';
    text.remove_prefix(1);
  }
  plain += text;
  if (!ParseNumber(plain)) return std::nullopt;
  return plain;
}

struct Readings {
  bool point = true;
  bool comma = true;
  bool any_number = false;
  bool any_to_change = false;  // If it is read with a point.
  std::string differing;       // A value that the two read differently.
};

Readings Read(const StringList& values) {
  Readings readings;
  for (size_t i = 0; i < values.size() && (readings.point || readings.comma); ++i) {
    if (IsMissingMark(values[i])) {
      readings.any_to_change |= !values[i].empty();
      continue;
    }
    readings.any_number = true;
    if (std::ranges::all_of(values[i], IsDigit)) continue;
    const auto point = readings.point ? Respell(values[i], '.') : std::nullopt;
    const auto comma = readings.comma ? Respell(values[i], ',') : std::nullopt;
    readings.any_to_change |= point != values[i];
    readings.point = point.has_value();
    readings.comma = comma.has_value();
    if (point != comma && readings.differing.empty()) readings.differing = values[i];
  }
  return readings;
}

}  // namespace

std::optional<double> ParseNumber(std::string_view text) {
  const std::string_view digits = Unsigned(text);
  const bool infinite = IsWord(digits, "inf") || IsWord(digits, "infinity");
  if (digits.empty() || (!IsDigit(digits.front()) && digits.front() != '.' && !infinite)) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return text.front() == '-' ? -value : value;
}

std::optional<bool> ParseBoolean(std::string_view text) {
  if (IsWord(text, "true")) return true;
  if (IsWord(text, "false")) return false;
  return std::nullopt;
}

bool IsMissingMark(std::string_view text) {
  constexpr std::array<std::string_view, 10> kMarks = {"na",   "n/a",  "#n/a", "<na>", "nan",
                                                       "null", "none", "\\n",  "-",    "?"};
  const bool spreadsheet_error = text.starts_with('#') && (text.ends_with('!') || text.ends_with('?'));
  return text.empty() || spreadsheet_error ||
         std::ranges::any_of(kMarks, [&](std::string_view mark) { return IsWord(text, mark); });
}

void NormaliseBooleans(StringList& values) {
  bool any = false;
  for (size_t i = 0; i < values.size(); ++i) {
    const bool boolean = ParseBoolean(values[i]).has_value();
    if (!boolean && !IsMissingMark(values[i])) return;
    any |= boolean;
  }
  if (!any) return;
  StringList plain;
  for (size_t i = 0; i < values.size(); ++i) plain.Add(IsMissingMark(values[i]) ? "" : values[i]);
  values = std::move(plain);
}

bool HasDecimalCommas(const StringList& values) {
  const Readings readings = Read(values);
  return readings.comma && !readings.point;
}

std::optional<std::string> NormaliseNumbers(StringList& values, DecimalMark with_comma,
                                            DecimalMark with_point) {
  const Readings readings = Read(values);
  if (!readings.any_number || (!readings.point && !readings.comma)) return std::nullopt;
  DecimalMark mark = readings.point ? DecimalMark::kPoint : DecimalMark::kComma;
  if (readings.point && readings.comma && !readings.differing.empty()) {
    mark = readings.differing.find(',') != std::string::npos ? with_comma : with_point;
    if (mark == DecimalMark::kUnknown) return readings.differing;
  }
  if (!readings.any_to_change && mark == DecimalMark::kPoint) return std::nullopt;
  StringList plain;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::ranges::all_of(values[i], IsDigit)) {
      plain.Add(values[i]);
    } else {
      plain.Add(Respell(values[i], mark == DecimalMark::kPoint ? '.' : ',').value_or(""));
    }
  }
  values = std::move(plain);
  return std::nullopt;
}

void ValueType::Observe(std::string_view value) {
  if (value.empty()) return;
  ++values_;
  if (ParseNumber(value)) {
    ++numbers_;
    const std::string_view digits = Unsigned(value);
    const bool leading_zero = digits.size() > 1 && digits[0] == '0' && IsDigit(digits[1]);
    if (leading_zero && example_of_code_.empty()) example_of_code_ = value;
    loses_digits_ |=
        leading_zero || (digits.size() > kMostIntegerDigits && std::ranges::all_of(digits, IsDigit));
    return;
  }
  booleans_ += ParseBoolean(value) ? 1 : 0;
  if (example_of_text_.empty()) example_of_text_ = value;
}

ValueType::Kind ValueType::kind(bool is_key) const {
  if (values_ == 0) return Kind::kText;
  if (booleans_ == values_ && !is_key) return Kind::kBoolean;
  if (numbers_ == values_ && !loses_digits_ && !is_key) return Kind::kNumber;
  return 2 * numbers_ >= values_ ? Kind::kNumberLike : Kind::kText;
}

}  // namespace feedfs
