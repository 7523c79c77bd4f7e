// Splits an SQLite expression into tokens, as far as finding its columns takes.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace feedfs {

struct SqlToken {
  enum class Kind { kEnd, kWord, kQuotedName, kText, kNumber, kSymbol };

  // Whether it is one of these symbols or keywords, which are in lower case.
  bool Is(std::initializer_list<std::string_view> choices) const;
  bool is_name() const { return kind == Kind::kWord || kind == Kind::kQuotedName; }

  Kind kind = Kind::kEnd;
  std::string_view source;
  std::string value;  // Without its quotes. A word is in lower case.
  // Indexes of tokens. Brackets, and CASE and END, are each other's partners.
  size_t partner = 0;
  size_t enclosing = 0;  // The nearest ( or CASE around it, or 0.
};

// The first and the last are kEnd. Comments are dropped.
std::vector<SqlToken> TokenizeSql(std::string_view expression);

}  // namespace feedfs
