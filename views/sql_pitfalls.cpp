#include "views/sql_pitfalls.h"

#include <fmt/core.h>
#include <re2/re2.h>

namespace feedfs {
namespace {

std::string WithoutTexts(std::string expression) {
  RE2::GlobalReplace(&expression, "'[^']*'|--.*", " ? ");
  return expression;
}

}  // namespace

std::string FindPitfall(const std::string& expression) {
  const std::string code = WithoutTexts(expression);
  if (std::string date; RE2::PartialMatch(code, R"(\b([12]\d{3}-[01]\d-[0-3]\d)\b)", &date)) {
    return fmt::format("{0} is a subtraction; write the date as '{0}', or for mtime as unixepoch('{0}')",
                       date);
  }
  if (RE2::PartialMatch(
          code,
          R"((?i)\b(regexp_extract|substr)\s*\([^()]*\)\s*([<>=!]+|(not\s+)?(between|in\s*\())\s*-?\d)")) {
    return "it compares text with a number, which is always the smaller; write CAST(... AS INTEGER)";
  }
  return "";
}

}  // namespace feedfs
