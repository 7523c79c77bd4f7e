// Tells from the tokens around a column what an expression does with it. The answer goes through what merely
// passes a value on: brackets, coalesce, the branches of CASE and the like.
#pragma once

#include <span>
#include <vector>

#include "views/sql/sql_tokens.h"

namespace feedfs {

struct SqlUse {
  enum class Kind {
    kText,      // A text function, ||, or a template's result.
    kNumber,    // Arithmetic, a numeric function, or a condition.
    kCast,      // To a number.
    kDate,      // A function of dates.
    kOrder,     // <, BETWEEN, min and the like.
    kEquality,  // =, IN, IS.
    kPattern,   // LIKE, GLOB or REGEXP.
    kStart,     // substr from 1.
    kNullness,
  };

  // Whether the token at `at` is where a column can stand.
  static bool IsOperand(std::span<const SqlToken> tokens, size_t at);
  // `is_condition` says what the whole expression is.
  static SqlUse Of(std::span<const SqlToken> tokens, size_t at, bool is_condition);

  Kind kind = Kind::kText;
  std::vector<size_t> literals;  // The texts and numbers that it is compared with.
  // The tokens that are to be converted: the column, or a trim or a nullif around it that works on its text.
  size_t first = 0;
  size_t last = 0;
};

}  // namespace feedfs
