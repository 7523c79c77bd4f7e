#include "views/sql/sql_pitfalls.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "views/sql/sql_tokens.h"

namespace feedfs {
namespace {

std::string WithoutTexts(std::string expression) {
  RE2::GlobalReplace(&expression, "'[^']*'|--.*", " ? ");
  return expression;
}

bool ComparesTextWithNumber(std::string_view expression) {
  const std::vector<SqlToken> tokens = TokenizeSql(expression);
  const auto at = [&](size_t index) -> const SqlToken& { return tokens[std::min(index, tokens.size() - 1)]; };
  const auto compares = [&](size_t index) {
    return at(index).Is({"<", "<=", ">", ">=", "=", "==", "!=", "<>", "between", "in"});
  };
  for (size_t call = 1; call + 1 < tokens.size(); ++call) {
    const size_t close = at(call + 1).partner;
    const bool gives_text = at(call).Is({"regexp_extract", "substr", "substring", "replace", "ltrim", "rtrim",
                                         "lower", "upper", "strftime"}) ||
                            (at(call).Is({"trim"}) && close > call + 3);
    if (!gives_text || close == 0 || at(call - 1).Is({"+", "-", "*", "/", "%"})) continue;
    size_t other = close + (at(close + 1).Is({"not"}) ? 2 : 1);
    if (compares(other++)) {
      while (at(other).Is({"(", "-"})) ++other;
      if (at(other).kind == SqlToken::Kind::kNumber && !at(other + 1).Is({"||"})) return true;
    }
    if (call > 2 && compares(call - 1) && at(call - 2).kind == SqlToken::Kind::kNumber &&
        !at(call - 3).Is({"||"}) && !at(close + 1).Is({"+", "-", "*", "/", "%"}))
      return true;
  }
  return false;
}

}  // namespace

std::string FindPitfall(const std::string& expression) {
  const std::string code = WithoutTexts(expression);
  if (std::string date; RE2::PartialMatch(code, R"(\b([12]\d{3}-[01]\d-[0-3]\d)\b)", &date)) {
    return fmt::format("{0} is a subtraction; write the date as '{0}', or for mtime as unixepoch('{0}')",
                       date);
  }
  if (RE2::PartialMatch(code, R"((?i)\bas\s+(date|datetime|timestamp)\s*\))"))
    return "a CAST to a date keeps only the year; write date(...) or datetime(...)";
  if (ComparesTextWithNumber(expression))
    return "it compares text with a number, which is always the smaller; write CAST(... AS REAL)";
  return "";
}

}  // namespace feedfs
