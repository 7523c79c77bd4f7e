#include "tables/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"

namespace feedfs {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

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

}  // namespace

std::optional<double> ParseNumber(std::string_view text) {
  const std::string_view digits = Unsigned(text);
  const bool infinite = EqualsIgnoringCase(digits, "inf") || EqualsIgnoringCase(digits, "infinity");
  if (digits.empty() || (!IsDigit(digits.front()) && digits.front() != '.' && !infinite)) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return text.front() == '-' ? -value : value;
}

std::optional<bool> ParseBoolean(std::string_view text) {
  if (EqualsIgnoringCase(text, "true")) return true;
  if (EqualsIgnoringCase(text, "false")) return false;
  return std::nullopt;
}

bool IsOnlyAMissingMark(std::string_view text) {
  constexpr std::array<std::string_view, 7> kMarks = {"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"};
  const bool spreadsheet_error =
      text.size() > 2 && text.starts_with('#') && (text.ends_with('!') || text.ends_with('?'));
  return text.empty() || spreadsheet_error || text == "None" ||
         std::ranges::any_of(kMarks, [&](std::string_view mark) { return EqualsIgnoringCase(text, mark); });
}

bool IsMissingMark(std::string_view text) {
  return IsOnlyAMissingMark(text) || text == "-" || text == "?" || EqualsIgnoringCase(text, "none");
}

DecimalEvidence DecimalEvidence::Of(const StringList& values) {
  DecimalEvidence evidence;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string_view text = values[i];
    const bool has_comma = Has(text, ',');
    // One more cell with only a point can show a decimal comma only if it has several.
    const size_t point = text.find('.');
    if (!has_comma && (point == std::string_view::npos || !IsDigit(text.back()) ||
                       (evidence.points && point == text.rfind('.'))))
      continue;
    const bool with_point = Respell(text, '.').has_value();
    const bool with_comma = Respell(text, ',').has_value();
    evidence.points |= with_point && !with_comma;
    evidence.commas |= with_comma && !with_point;
    (has_comma ? evidence.ambiguous_commas : evidence.ambiguous_points) |= with_point && with_comma;
  }
  return evidence;
}

DecimalMark DecimalEvidence::Judge(const DecimalEvidence& table, bool semicolons) const {
  if (points || commas)
    return points == commas ? DecimalMark::kUnclear : points ? DecimalMark::kPoint : DecimalMark::kComma;
  if (ambiguous_commas)
    return semicolons && !ambiguous_points && !table.points ? DecimalMark::kComma : DecimalMark::kUnclear;
  // In a file with commas between its cells, a cell such as "1,5" is as likely a list.
  const bool may_group = semicolons ? table.commas || !table.points : table.commas && !table.points;
  return ambiguous_points && may_group ? DecimalMark::kUnclear : DecimalMark::kPoint;
}

Result<std::string> ReadNumber(std::string_view text, DecimalMark mark) {
  if (!text.empty() && std::ranges::all_of(text, IsDigit)) return std::string(text);
  std::optional<std::string> with_point = mark != DecimalMark::kComma ? Respell(text, '.') : std::nullopt;
  std::optional<std::string> with_comma = mark != DecimalMark::kPoint ? Respell(text, ',') : std::nullopt;
  if (with_point && with_comma && with_point != with_comma)
    return InvalidError("may have a decimal mark or a separator of thousands");
  if (with_point || with_comma) return *std::move(with_point ? with_point : with_comma);
  return NotFoundError("is no number that feedfs can read");
}

bool AreNumbersOrBooleans(const StringList& values) {
  bool numbers = false;
  bool booleans = false;
  for (size_t i = 0; i < values.size(); ++i) {
    if (IsMissingMark(values[i])) continue;
    const bool is_boolean = ParseBoolean(values[i]).has_value();
    if (!is_boolean && ReadNumber(values[i], DecimalMark::kUnclear).status().code() == Code::kNotFound)
      return false;
    (is_boolean ? booleans : numbers) = true;
  }
  return numbers != booleans;
}

}  // namespace feedfs
