#include "views/sql/sql_tokens.h"

#include <re2/re2.h>

#include "base/text.h"

namespace feedfs {
namespace {

using TokenKind = SqlToken::Kind;

SqlToken Classify(std::string_view source) {
  const auto first = static_cast<unsigned char>(source.front());
  if (source.size() > 1 && Has("'\"`[", source.front())) {
    std::string value;
    for (size_t i = 1; i + 1 < source.size(); i += source[i] == source.back() ? 2 : 1) value += source[i];
    return {first == '\'' ? TokenKind::kText : TokenKind::kQuotedName, source, value};
  }
  const bool is_word = std::isalpha(first) != 0 || first == '_' || first >= 0x80;
  const bool is_number = std::isdigit(first) != 0 || (first == '.' && source.size() > 1);
  return {is_word     ? TokenKind::kWord
          : is_number ? TokenKind::kNumber
                      : TokenKind::kSymbol,
          source, ToLower(source)};
}

}  // namespace

bool SqlToken::Is(std::initializer_list<std::string_view> choices) const {
  return (kind == Kind::kWord || kind == Kind::kSymbol) && IsIn(value, choices);
}

std::vector<SqlToken> TokenizeSql(std::string_view expression) {
  static const RE2 pattern(
      R"((?s)(?:\s|--[^\n]*|/\*.*?\*/)*((?:'[^']*')+|(?:"[^"]*")+|(?:`[^`]*`)+|\[[^\]]*\]|)"
      R"([xX]'[^']*'|\.?\d(?:[eE][-+]|[\w.])*|[\w$\x80-\xff]+|\|\||->>?|<[=><]|>[=>]|[=!]=|\S|$))",
      RE2::Latin1);
  std::vector<SqlToken> tokens(1);
  std::vector<size_t> open = {0};
  re2::StringPiece rest(expression.data(), expression.size());
  for (re2::StringPiece source; RE2::Consume(&rest, pattern, &source) && !source.empty();) {
    SqlToken token = Classify({source.data(), source.size()});
    if ((token.Is({")"}) && tokens[open.back()].Is({"("})) ||
        (token.Is({"end"}) && tokens[open.back()].Is({"case"}) &&
         !tokens.back().Is({"when", "then", "else", "case"}))) {
      token.partner = open.back();
      tokens[token.partner].partner = tokens.size();
      open.pop_back();
    }
    token.enclosing = open.back();
    if (token.Is({"(", "case"})) open.push_back(tokens.size());
    tokens.push_back(std::move(token));
  }
  tokens.emplace_back();
  return tokens;
}

}  // namespace feedfs
