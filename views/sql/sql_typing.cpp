#include "views/sql/sql_typing.h"

#include <re2/re2.h>
#include <sqlite3.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "tables/file_names.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

constexpr const char* kConvert = "feedfs_cell";

Notation NotationOf(const Field& field) {
  return field.column() != nullptr ? field.column()->notation : Notation();
}

// The names of files and folders are only ever spelt plainly.
bool IsName(const Field& field) { return field.column() == nullptr || field.column()->is_key; }

Result<std::string> NumberIn(const Field& field, std::string_view text) {
  if (const std::optional<bool> truth = ParseBoolean(text); truth && !IsName(field))
    return std::string(*truth ? "1" : "0");
  if (IsName(field) && !ParseNumber(text)) return NotFoundError("is no number");
  return ReadNumber(text, NotationOf(field).decimal_mark);
}

bool IsDecorated(std::string_view text) {
  return HasDigit(text) && std::ranges::none_of(text, [](unsigned char c) { return std::isalpha(c) != 0; });
}

void ReturnNumber(sqlite3_context* context, std::string_view text) {
  int64_t integer = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), integer);
  if (error == std::errc() && end == text.end()) return sqlite3_result_int64(context, integer);
  sqlite3_result_double(context, ParseNumber(text).value_or(0));
}

}  // namespace

int SqlTyping::AddTo(sqlite3* database) {
  return sqlite3_create_function(database, kConvert, 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC, this, Convert,
                                 nullptr, nullptr);
}

bool SqlTyping::Equals(const Field& field, std::string_view text, double number) {
  const Result<std::string> plain = NumberIn(field, text);
  return plain.ok() && ParseNumber(*plain) == number;
}

void SqlTyping::Convert(sqlite3_context* context, int, sqlite3_value** arguments) noexcept try {
  const auto& conversions = static_cast<SqlTyping*>(sqlite3_user_data(context))->conversions_;
  const auto number = static_cast<size_t>(sqlite3_value_int64(arguments[1]));
  if (sqlite3_value_type(arguments[0]) != SQLITE_TEXT || number >= conversions.size())
    return sqlite3_result_value(context, arguments[0]);
  const auto& [field, reading] = conversions[number];
  const std::string_view text(reinterpret_cast<const char*>(sqlite3_value_text(arguments[0])),
                              sqlite3_value_bytes(arguments[0]));
  if (!IsName(field) && IsMissingMark(text)) return;
  const bool as_date = reading == Reading::kDate || reading == Reading::kDateOrText;
  if (reading == Reading::kPresence) return sqlite3_result_value(context, arguments[0]);
  const Result<std::string> plain =
      as_date ? ReadDate(text, NotationOf(field).date_order) : NumberIn(field, text);
  if (plain.ok() && as_date)
    return sqlite3_result_text64(context, plain->data(), plain->size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  if (plain.ok()) return ReturnNumber(context, *plain);
  const bool no_number = plain.status().code() == Code::kNotFound;
  const bool stays_text = reading == Reading::kDateOrText ? !LooksLikeDate(text)
                          : reading == Reading::kNumberOrText
                              ? no_number && (IsName(field) || !IsDecorated(text))
                              : reading == Reading::kNumberIfAny && no_number;
  if (stays_text) return sqlite3_result_value(context, arguments[0]);
  const char* remedy = as_date ? "save dates as 2024-01-31"
                       : no_number
                           ? "mend it, compare with text in quotes, or rule it out with a condition before"
                           : "save numbers with a decimal point and no separators";
  const std::string message = fmt::format("{} in the column {} {}; {}", Quoted(text), Quoted(field.name()),
                                          plain.status().message(), remedy);
  sqlite3_result_error(context, message.c_str(), -1);
} catch (const std::exception& error) {
  sqlite3_result_error(context, error.what(), -1);
}

// A sample is enough, since each cell is checked again when it is read.
SqlTyping::Content SqlTyping::Survey(const Field& field) const {
  constexpr uint64_t kEnough = 10'000;
  Content content;
  std::string scratch;
  for (RowId row = 0; row < files_.rows() && content.values < kEnough; ++row) {
    const std::string_view text = field.Get(row, scratch).value_or("");
    if (IsMissingMark(text)) continue;
    ++content.values;
    if (ParseBoolean(text) && !IsName(field)) {
      ++content.booleans;
    } else if (NumberIn(field, text).status().code() != Code::kNotFound) {
      ++content.numbers;
      content.has_codes |=
          text.size() > 1 && text[0] == '0' && std::isdigit(static_cast<unsigned char>(text[1])) != 0;
    } else if (!IsName(field) && LooksLikeDate(text)) {
      ++content.dates;
    } else if (IsDecorated(text)) {
      ++content.decorated;
    }
  }
  return content;
}

Result<std::optional<SqlTyping::Reading>> SqlTyping::Choose(const Field& field, const SqlUse& use,
                                                            std::span<const SqlToken> tokens,
                                                            std::vector<std::string>& spellings) const {
  using Kind = SqlUse::Kind;
  using Choice = std::optional<Reading>;
  const bool is_integer = field.kind() == Field::Kind::kSize || field.kind() == Field::Kind::kMtime;
  const auto is_text = [&](size_t literal) { return tokens[literal].kind == SqlToken::Kind::kText; };
  const bool with_number = !std::ranges::all_of(use.literals, is_text);
  const bool with_text = !with_number && !use.literals.empty();
  const std::string text = with_text ? tokens[use.literals.front()].value : "";
  const auto no_number = [&] {
    return InvalidError("{} is a number, and {} is not; {}", Quoted(field.name()), Quoted(text),
                        field.kind() == Field::Kind::kMtime ? "write unixepoch('2025-01-31')"
                                                            : "write one such as 10 * 1024 * 1024");
  };
  if (is_integer && use.kind == Kind::kOrder && with_text && !ParseNumber(text)) return no_number();
  if (is_integer || use.kind == Kind::kText) return Choice();
  if (use.kind == Kind::kNumber || (use.kind == Kind::kOrder && with_number)) return Choice(Reading::kNumber);
  if (use.kind == Kind::kCast) return Choice(Reading::kNumberIfAny);
  if (use.kind == Kind::kEquality && with_number) return Choice(Reading::kNumberOrText);

  const Content content = Survey(field);
  const bool booleans = content.booleans == content.values && content.values > 0;
  const bool only_numbers =
      content.numbers == content.values && content.values > 0 && !content.has_codes && !IsName(field);
  const bool mostly_numbers =
      2 * (content.numbers + content.decorated) >= content.values && content.values > 0;
  const auto respell = [&](Reading reading, const auto& spell) {
    for (const size_t literal : use.literals) {
      if (const std::optional<std::string> spelt = spell(tokens[literal].value)) spellings[literal] = *spelt;
    }
    return Choice(reading);
  };
  if (use.kind == Kind::kNullness)
    return only_numbers || booleans || content.dates > 0 ? Choice(Reading::kPresence) : Choice();
  if (use.kind == Kind::kDate) {
    const bool from_seconds = std::ranges::any_of(tokens, [](const SqlToken& token) {
      return token.kind == SqlToken::Kind::kText && (token.value == "unixepoch" || token.value == "auto");
    });
    return IsName(field) ? Choice() : Choice(from_seconds ? Reading::kNumberIfAny : Reading::kDate);
  }
  if (use.kind == Kind::kPattern || use.kind == Kind::kStart) {
    static const RE2 iso_pattern(R"(^\^?\d{4}($|[-%*])|^[%*]-\d\d-)");
    const bool as_iso = RE2::PartialMatch(text, iso_pattern) || (use.kind == Kind::kStart && with_number &&
                                                                 tokens[use.literals.front()].value == "4");
    const bool has_dates = content.dates > 0 || (only_numbers && Has(text, '-'));
    return as_iso && has_dates ? Choice(Reading::kDateOrText) : Choice();
  }
  const bool ordered = use.kind == Kind::kOrder;
  if (!with_text) {
    if (content.dates > 0) return Choice(ordered ? Reading::kDate : Reading::kDateOrText);
    if (booleans || (ordered ? mostly_numbers : only_numbers))
      return Choice(ordered ? Reading::kNumber : Reading::kNumberOrText);
    return Choice();
  }
  if (booleans && ParseBoolean(text)) {
    return respell(Reading::kNumberOrText, [](const std::string& value) {
      return ParseBoolean(value) ? std::optional<std::string>(*ParseBoolean(value) ? "1" : "0")
                                 : std::nullopt;
    });
  }
  const bool with_date =
      IsIsoDate(text) || (ordered && content.dates > 0 && text.size() == 4 && ParseUnsigned(text));
  if (with_date && !IsName(field)) {
    return respell(ordered || only_numbers ? Reading::kDate : Reading::kDateOrText,
                   [](const std::string& value) {
                     const Result<std::string> date = ReadDate(value, DateOrder::kUnclear);
                     return date.ok() && *date != value ? std::optional("'" + *date + "'") : std::nullopt;
                   });
  }
  if (!ordered) return Choice();
  if (content.dates > 0) {
    return InvalidError("{} holds dates; write {} as '2024-01-31' is written", Quoted(field.name()),
                        Quoted(text));
  }
  if (mostly_numbers && ParseNumber(text)) {
    return respell(Reading::kNumber, [](const std::string& value) {
      return std::optional(fmt::format("({})", ParseNumber(value).value_or(0)));
    });
  }
  return only_numbers ? Result<Choice>(no_number()) : Choice();
}

Result<std::string> SqlTyping::Rewrite(std::string_view expression, bool is_condition) {
  const std::vector<SqlToken> tokens = TokenizeSql(expression);
  std::vector<std::string> spellings;
  for (const SqlToken& token : tokens) spellings.emplace_back(token.source);
  std::vector<std::string> before(tokens.size());
  std::vector<std::string> after(tokens.size());
  for (size_t at = 1; at + 1 < tokens.size(); ++at) {
    std::optional<Field> field =
        SqlUse::IsOperand(tokens, at) ? Field::Find(files_, tokens[at].value) : std::nullopt;
    if (!field) continue;
    const SqlUse use = SqlUse::Of(tokens, at, is_condition);
    const auto is_number = [&](size_t literal) { return tokens[literal].kind == SqlToken::Kind::kNumber; };
    const bool compares = use.kind == SqlUse::Kind::kEquality || use.kind == SqlUse::Kind::kOrder;
    if (compares && !use.literals.empty() && std::ranges::all_of(use.literals, is_number) &&
        field->Numbered().column() != field->column()) {
      // Another source may have plain numbers in that column.
      field = field->Numbered();
      std::string name(field->name());
      RE2::GlobalReplace(&name, "\"", "\"\"");
      spellings[at] = fmt::format("coalesce(\"{}\", {})", name, spellings[at]);
    }
    FEEDFS_ASSIGN(const std::optional<Reading> reading, Choose(*field, use, tokens, spellings));
    if (!reading) continue;
    before[use.first] += fmt::format("{}(", kConvert);
    after[use.last] += fmt::format(", {})", conversions_.size());
    conversions_.push_back({*field, *reading});
  }
  std::string rewritten;
  for (size_t at = 0; at < tokens.size(); ++at) rewritten += before[at] + spellings[at] + after[at] + " ";
  return rewritten;
}

}  // namespace feedfs
