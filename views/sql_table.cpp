#include "views/sql_table.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "views/sql_pitfalls.h"
#include "views/unicode.h"

namespace feedfs {
namespace {

using Kind = ValueType::Kind;

struct VirtualTable : sqlite3_vtab {
  SqlTable* table;
};

struct Cursor : sqlite3_vtab_cursor {
  const SqlTable* table;
  RowId row;
  std::string scratch;
};

bool IsInteger(const Field& field) {
  return field.kind() == Field::Kind::kSize || field.kind() == Field::Kind::kMtime;
}

std::string_view TextOf(const void* bytes, int size) {
  return {static_cast<const char*>(bytes), static_cast<size_t>(size)};
}

// Numbers by value, and then other text.
int CompareNumberLike(void* column, int a_size, const void* a_bytes, int b_size, const void* b_bytes) {
  const std::string_view a = TextOf(a_bytes, a_size);
  const std::string_view b = TextOf(b_bytes, b_size);
  const std::optional<double> x = ParseNumber(a);
  const std::optional<double> y = ParseNumber(b);
  if (x.has_value() != y.has_value()) return x ? -1 : 1;
  if (x != y) return x < y ? -1 : 1;
  constexpr double kExactBelow = 1e15;
  const bool equal =
      x && static_cast<SqlTable::Column*>(column)->ordered_as_number && std::abs(*x) < kExactBelow;
  return equal ? 0 : a.compare(b);
}

std::string_view AsDigit(std::string_view text) {
  const std::optional<bool> value = ParseBoolean(text);
  return !value ? text : *value ? "1" : "0";
}

// The values are 0 and 1, so that a column can stand alone as a condition; this lets them equal 'True' too.
int CompareBooleans(void*, int a_size, const void* a_bytes, int b_size, const void* b_bytes) {
  return AsDigit(TextOf(a_bytes, a_size)).compare(AsDigit(TextOf(b_bytes, b_size)));
}

int Connect(sqlite3* database, void* self, int, const char* const*, sqlite3_vtab** made, char**) noexcept {
  auto& table = *static_cast<SqlTable*>(self);
  std::string declaration;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const SqlTable::Column& column = table.columns[i];
    declaration += i == 0 ? "CREATE TABLE files(\"" : ", \"";
    for (const char c : column.field.name()) declaration.append(c == '"' ? 2 : 1, c);
    declaration += column.kind == Kind::kNumber ? "\" NUMERIC" : "\" TEXT";
    if (column.kind == Kind::kNumberLike || column.kind == Kind::kBoolean)
      declaration += fmt::format(" COLLATE c{}", i);
  }
  const int result = sqlite3_declare_vtab(database, (declaration + ")").c_str());
  if (result != SQLITE_OK) return result;
  *made = new (std::nothrow) VirtualTable{{}, &table};
  return *made != nullptr ? SQLITE_OK : SQLITE_NOMEM;
}

void CheckComparison(SqlTable& table, SqlTable::Column& column, bool ordering, sqlite3_value* constant) {
  const int type = sqlite3_value_type(constant);
  if (type == SQLITE_NULL || type == SQLITE_BLOB) return;
  const std::string text =
      type == SQLITE_TEXT ? reinterpret_cast<const char*>(sqlite3_value_text(constant)) : "0";
  const bool number = ParseNumber(text).has_value();
  const std::string name = Quoted(column.field.name());
  if (ordering && column.kind == Kind::kNumber && !number) {
    table.error =
        fmt::format("{} is a number, and {} is not; {}", name, Quoted(text),
                    column.field.kind() == Field::Kind::kMtime ? "write unixepoch('2025-01-31')"
                                                               : "write one such as 10 * 1024 * 1024");
  }
  column.ordered_as_number |= ordering && number;
  const std::string& example = column.type.example_of_text();
  if (ordering && type != SQLITE_TEXT && !example.empty() && column.kind == Kind::kText) {
    table.error = fmt::format(
        "{} is compared with a number, but holds text such as {}; mend the table, or write "
        "CAST({} AS REAL)",
        name, Quoted(example), column.field.name());
  }
}

int Plan(sqlite3_vtab* self, sqlite3_index_info* plan) noexcept {
  SqlTable& table = *static_cast<VirtualTable*>(self)->table;
  for (int i = 0; i < plan->nConstraint; ++i) {
    const auto& constraint = plan->aConstraint[i];
    sqlite3_value* constant = nullptr;
    if (constraint.iColumn < 0 || sqlite3_vtab_rhs_value(plan, i, &constant) != SQLITE_OK) continue;
    const bool ordering =
        constraint.op == SQLITE_INDEX_CONSTRAINT_GT || constraint.op == SQLITE_INDEX_CONSTRAINT_GE ||
        constraint.op == SQLITE_INDEX_CONSTRAINT_LT || constraint.op == SQLITE_INDEX_CONSTRAINT_LE;
    CheckComparison(table, table.columns[constraint.iColumn], ordering, constant);
  }
  plan->estimatedRows = table.files.rows();
  plan->estimatedCost = table.files.rows();
  return SQLITE_OK;
}

void ReturnNumber(sqlite3_context* context, std::string_view text) {
  int64_t integer = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), integer);
  if (error == std::errc() && end == text.end()) return sqlite3_result_int64(context, integer);
  sqlite3_result_double(context, ParseNumber(text).value_or(0));
}

int ReadCell(sqlite3_vtab_cursor* self, sqlite3_context* context, int number) noexcept {
  auto& cursor = *static_cast<Cursor*>(self);
  const SqlTable::Column& column = cursor.table->columns[number];
  if (IsInteger(column.field)) {
    sqlite3_result_int64(context, column.field.GetInteger(cursor.row));
  } else if (const std::optional<std::string_view> text = column.field.Get(cursor.row, cursor.scratch);
             !text) {
    sqlite3_result_null(context);
  } else if (column.kind == Kind::kNumber) {
    ReturnNumber(context, *text);
  } else if (column.kind == Kind::kBoolean) {
    sqlite3_result_text(context, ParseBoolean(*text) == true ? "1" : "0", 1, SQLITE_STATIC);
  } else {
    sqlite3_result_text64(context, text->data(), text->size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  }
  return SQLITE_OK;
}

constexpr sqlite3_module kModule = {
    .xConnect = Connect,
    .xBestIndex = Plan,
    .xDisconnect =
        [](sqlite3_vtab* self) {
          delete static_cast<VirtualTable*>(self);
          return SQLITE_OK;
        },
    .xOpen =
        [](sqlite3_vtab* self, sqlite3_vtab_cursor** made) noexcept {
          *made = new (std::nothrow) Cursor{{}, static_cast<VirtualTable*>(self)->table, 0};
          return *made != nullptr ? SQLITE_OK : SQLITE_NOMEM;
        },
    .xClose =
        [](sqlite3_vtab_cursor* self) {
          delete static_cast<Cursor*>(self);
          return SQLITE_OK;
        },
    .xFilter =
        [](sqlite3_vtab_cursor* self, int, const char*, int, sqlite3_value**) {
          static_cast<Cursor*>(self)->row = 0;
          return SQLITE_OK;
        },
    .xNext =
        [](sqlite3_vtab_cursor* self) {
          ++static_cast<Cursor*>(self)->row;
          return SQLITE_OK;
        },
    .xEof =
        [](sqlite3_vtab_cursor* self) {
          const auto& cursor = *static_cast<Cursor*>(self);
          return cursor.row >= cursor.table->files.rows() ? 1 : 0;
        },
    .xColumn = ReadCell,
    .xRowid =
        [](sqlite3_vtab_cursor* self, sqlite3_int64* id) {
          *id = static_cast<Cursor*>(self)->row;
          return SQLITE_OK;
        },
};

}  // namespace

SqlTable::SqlTable(const FileSet& file_set, const std::string& expression)
    : files(file_set), error(FindPitfall(expression)) {
  const std::string text = ToLower(expression);
  std::string scratch;
  for (const Field& field : Field::AllOf(files)) {
    Column& column = columns.emplace_back(Column{field});
    if (IsInteger(field)) column.kind = Kind::kNumber;
    const bool stem = field.kind() == Field::Kind::kStem;
    const bool typed = stem || field.kind() >= Field::Kind::kTopFolder;
    // Up to any quote, which is doubled in SQL.
    if (!typed ||
        text.find(ToLower(field.name().substr(0, field.name().find_first_of("\"`")))) == std::string::npos)
      continue;
    for (RowId row = 0; row < files.rows(); ++row) column.type.Observe(field.Get(row, scratch).value_or(""));
    // The names of files and folders are text, as keys are.
    column.kind = column.type.kind(field.column() == nullptr || field.column()->is_key);
    const bool arithmetic =
        text.find_first_of("<>+*/") != std::string::npos || text.find("between") != std::string::npos;
    if (arithmetic && column.kind == Kind::kNumberLike && !column.type.example_of_text().empty()) {
      warning =
          fmt::format("{} holds text among its numbers, such as {}, which counts as greater than any number",
                      Quoted(field.name()), Quoted(column.type.example_of_text()));
    }
    if (const std::string& code = column.type.example_of_code();
        !code.empty() && IsEquatedWithNumber(expression, field.name())) {
      warning = fmt::format("{0} holds codes such as {1}, which equal no number; write {1} in quotes",
                            Quoted(field.name()), Quoted(code));
    }
  }
}

bool SqlTable::AreEqual(const Field& field, std::string_view value, std::string_view other) const {
  if (value == other) return true;
  const Kind kind = std::ranges::find(columns, field.name(), [](const Column& column) {
                      return column.field.name();
                    })->kind;
  if (kind == Kind::kNumber) return ParseNumber(value) == ParseNumber(other);
  return kind == Kind::kBoolean && AsDigit(value) == AsDigit(other);
}

int SqlTable::AddTo(sqlite3* database) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].kind != Kind::kNumberLike && columns[i].kind != Kind::kBoolean) continue;
    const int result =
        sqlite3_create_collation(database, fmt::format("c{}", i).c_str(), SQLITE_UTF8, &columns[i],
                                 columns[i].kind == Kind::kBoolean ? CompareBooleans : CompareNumberLike);
    if (result != SQLITE_OK) return result;
  }
  return sqlite3_create_module(database, "files", &kModule, this);
}

}  // namespace feedfs
