#include "views/sql/sql_regexp.h"

#include <re2/re2.h>
#include <sqlite3.h>

#include <array>
#include <memory>

namespace feedfs {
namespace {

re2::StringPiece TextOf(sqlite3_value* value) {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_value_text(value));
  return {bytes, static_cast<size_t>(sqlite3_value_bytes(value))};
}

// The pattern is the argument `kPattern`, and the text the other. SQLite keeps it compiled while it is
// constant.
template <int kPattern, bool kExtract>
void Match(sqlite3_context* context, int, sqlite3_value** arguments) noexcept {
  if (sqlite3_value_type(arguments[0]) == SQLITE_NULL || sqlite3_value_type(arguments[1]) == SQLITE_NULL)
    return;
  std::unique_ptr<RE2> compiled;
  const auto* pattern = static_cast<RE2*>(sqlite3_get_auxdata(context, kPattern));
  if (pattern == nullptr) {
    compiled = std::make_unique<RE2>(TextOf(arguments[kPattern]), RE2::Quiet);
    pattern = compiled.get();
  }
  if (!pattern->ok())
    return sqlite3_result_error(context, ("in the regular expression, " + pattern->error()).c_str(), -1);

  const re2::StringPiece text = TextOf(arguments[1 - kPattern]);
  std::array<re2::StringPiece, 2> parts;
  const int count = !kExtract ? 0 : pattern->NumberOfCapturingGroups() > 0 ? 2 : 1;
  const bool found = pattern->Match(text, 0, text.size(), RE2::UNANCHORED, parts.data(), count);
  if (!kExtract) {
    sqlite3_result_int(context, found ? 1 : 0);
  } else if (found) {
    sqlite3_result_text64(context, parts[count - 1].data(), parts[count - 1].size(), SQLITE_TRANSIENT,
                          SQLITE_UTF8);
  }
  if (compiled)
    sqlite3_set_auxdata(context, kPattern, compiled.release(),
                        [](void* old) { delete static_cast<RE2*>(old); });
}

}  // namespace

int AddRegexpFunctions(sqlite3* database) {
  constexpr int kFlags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
  const int result =
      sqlite3_create_function(database, "regexp", 2, kFlags, nullptr, Match<0, false>, nullptr, nullptr);
  if (result != SQLITE_OK) return result;
  return sqlite3_create_function(database, "regexp_extract", 2, kFlags, nullptr, Match<1, true>, nullptr,
                                 nullptr);
}

}  // namespace feedfs
