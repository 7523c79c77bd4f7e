// Makes cells numbers and dates where an expression compares or calculates with them, and nowhere else.
//
// SQLite sees every cell as the text that was written, and would take text for greater than any number. So
// each such use of a column is wrapped in a call that reads the cell in its column's notation. A cell that
// cannot be read is an error when the expression comes to it, so a condition before can guard against it.
#pragma once

#include <deque>
#include <string>

#include "views/field.h"
#include "views/file_set.h"
#include "views/sql/sql_uses.h"

struct sqlite3;
struct sqlite3_context;
struct sqlite3_value;

namespace feedfs {

// It must outlive the database.
class SqlTyping {
 public:
  explicit SqlTyping(const FileSet& files) : files_(files) {}

  // Returns an SQLite result code.
  int AddTo(sqlite3* database);
  // `expression` is one that SQLite accepts. Fails for a comparison that cannot be meant.
  Result<std::string> Rewrite(std::string_view expression, bool is_condition);

  // Whether the cell `text` of `field` is the number `number`.
  static bool Equals(const Field& field, std::string_view text, double number);

 private:
  enum class Reading { kNumber, kNumberOrText, kNumberIfAny, kPresence, kDate, kDateOrText };

  // What a column mostly holds.
  struct Content {
    uint64_t values = 0;
    uint64_t numbers = 0;
    uint64_t decorated = 0;  // As $5 and 5% are.
    uint64_t booleans = 0;
    uint64_t dates = 0;
    bool has_codes = false;  // Leading zeros.
  };

  struct Conversion {
    Field field;
    Reading reading;
  };

  Content Survey(const Field& field) const;
  // None for text. It may respell the literals that the column is compared with.
  Result<std::optional<Reading>> Choose(const Field& field, const SqlUse& use,
                                        std::span<const SqlToken> tokens,
                                        std::vector<std::string>& spellings) const;
  static void Convert(sqlite3_context* context, int, sqlite3_value** arguments) noexcept;

  const FileSet& files_;
  std::deque<Conversion> conversions_;
};

}  // namespace feedfs
