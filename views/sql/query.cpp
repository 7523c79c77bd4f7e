#include "views/sql/query.h"

#include <sqlite3.h>

#include <array>
#include <functional>
#include <memory>

#include "base/limits.h"
#include "base/text.h"
#include "base/units.h"
#include "tables/unicode.h"
#include "views/field.h"
#include "views/sql/sql_pitfalls.h"
#include "views/sql/sql_regexp.h"
#include "views/sql/sql_table.h"
#include "views/sql/sql_typing.h"

namespace feedfs {
namespace {

constexpr int kLongestSqlValue = 16 * kMiB;
constexpr uint64_t kMostMemory = 2 * kGiB;
// Steps of SQLite's machine. There are enough at the start for some subqueries over all rows, and each row
// that is done earns more. So one that goes over all rows for each row is stopped within a few.
constexpr uint64_t kStepsAtStart = 100'000'000;
constexpr uint64_t kStepsAtStartPerRow = 100;
constexpr uint64_t kStepsPerRowDone = 20'000;
constexpr int kStepsPerCheck = 50;
// A step over large values is slow, so the processor's time has a budget of the same shape.
constexpr Duration kTimeAtStart = 2s;
constexpr Duration kTimeAtStartPerRow = 20us;
constexpr Duration kTimePerRowDone = 2ms;
// Of the results of a template, together.
constexpr uint64_t kResultsAtStart = 64 * kMiB;
constexpr uint64_t kResultsPerRow = 16 * kKiB;

Duration TimeOn(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

// split('a|b', '|') is the JSON list ["a","b"].
void SplitIntoList(sqlite3_context* context, int, sqlite3_value** arguments) noexcept {
  const auto* text = reinterpret_cast<const char*>(sqlite3_value_text(arguments[0]));
  const auto* separator = reinterpret_cast<const char*>(sqlite3_value_text(arguments[1]));
  if (text == nullptr) return;
  if (separator == nullptr || std::string_view(separator).size() != 1)
    return sqlite3_result_error(context, "split takes a separator of one byte, such as '|'", -1);
  std::string list;
  for (const std::string_view part : Split(text, *separator)) {
    if (Trim(part).empty()) continue;
    list += list.empty() ? "\"" : ",\"";
    for (const unsigned char c : Trim(part)) {
      list += c < ' ' || c == '"' || c == '\\' ? fmt::format("\\u{:04x}", c)
                                               : std::string(1, static_cast<char>(c));
    }
    list += '"';
  }
  list = fmt::format("[{}]", list);
  sqlite3_result_text64(context, list.data(), list.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
}

class Query {
 public:
  Query(const FileSet& files, const std::string& flag, const std::string& expression,
        std::function<bool(RowId)> wanted)
      : files_(files),
        flag_(flag),
        expression_(expression),
        wanted_(std::move(wanted)),
        table_(files),
        typing_(files),
        label_(*Field::Find(files, "label")),
        label_number_(label_.Numbered()) {}

  // `visit` gets the result for each row in turn, which is NULL for those that are not wanted.
  Status Run(bool is_condition, const std::function<Status(sqlite3_stmt*)>& visit) {
    FEEDFS_TRY(Open());
    // The first of these allows no aggregate. It parses without parentheses too only if it is one expression.
    FEEDFS_TRY(Prepare(fmt::format("SELECT 1 FROM files WHERE (\n{}\n)", expression_)).status());
    FEEDFS_TRY(Prepare(fmt::format("SELECT 1 FROM files WHERE \n{}\n", expression_)).status());
    if (const std::string pitfall = FindPitfall(expression_); !pitfall.empty()) return Failure(pitfall);
    const Result<std::string> typed = typing_.Rewrite(expression_, is_condition);
    if (!typed.ok()) return Failure(typed.status().message());
    FEEDFS_ASSIGN(const Statement statement,
                  Prepare(fmt::format("SELECT CASE WHEN is_wanted() {} ({}) {} END FROM files",
                                      is_condition ? "AND" : "THEN", *typed, is_condition ? "THEN 1" : "")));
    for (; row_ < files_.rows(); ++row_) {
      const int result = sqlite3_step(statement.get());
      if (result == SQLITE_INTERRUPT) {
        return Failure(
            "it takes more than the limit of steps or time; a subquery must end, and must not go over all "
            "files for each file");
      }
      if (result != SQLITE_ROW) {
        return Failure(fmt::format("{}, at {}", sqlite3_errmsg(database_.get()),
                                   files_.Describe(files_.file_of_row[row_])));
      }
      if (const Status taken = visit(statement.get()); !taken.ok()) return Failure(taken.message());
    }
    return {};
  }

 private:
  Status Failure(const std::string& cause) const {
    return InvalidError("{} {}: {}", flag_, ShellQuote(expression_.substr(0, 200)), cause);
  }

  Status Open() {
    sqlite3* database = nullptr;
    const int opened =
        sqlite3_open_v2(":memory:", &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    database_.reset(database);
    std::array<const char*, 3> modules = {"json_each", "json_tree", nullptr};
    const auto add = [&](const char* name, int arguments,
                         void (*call)(sqlite3_context*, int, sqlite3_value**)) {
      return sqlite3_create_function(database, name, arguments, SQLITE_UTF8, this, call, nullptr, nullptr);
    };
    // Virtual tables are first used here, because setting one up counts as writing.
    constexpr const char* kSetUp =
        "PRAGMA temp_store = MEMORY; SELECT 1 FROM files, json_each(0), json_tree(0) LIMIT 0";
    // A misspelt "column" would otherwise be taken for text.
    if (opened != SQLITE_OK ||
        sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 0, nullptr) != SQLITE_OK ||
        sqlite3_drop_modules(database, modules.data()) != SQLITE_OK || table_.AddTo(database) != SQLITE_OK ||
        typing_.AddTo(database) != SQLITE_OK || AddRegexpFunctions(database) != SQLITE_OK ||
        add("has_label", 1, HasLabel) != SQLITE_OK || add("split", 2, SplitIntoList) != SQLITE_OK ||
        add("is_wanted", 0, IsWanted) != SQLITE_OK ||
        sqlite3_exec(database, kSetUp, nullptr, nullptr, nullptr) != SQLITE_OK) {
      return Failure(fmt::format("SQLite failed: {}", sqlite3_errmsg(database)));
    }
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, kLongestSqlValue);
    sqlite3_hard_heap_limit64(static_cast<int64_t>(std::min(kMostMemory, UsableMemory() / 4)));
    sqlite3_set_authorizer(database, Authorize, this);
    sqlite3_progress_handler(database, kStepsPerCheck, IsOverBudget, this);
    return {};
  }

  Result<Statement> Prepare(const std::string& sql) {
    sqlite3_stmt* prepared = nullptr;
    const char* rest = nullptr;
    const int result = sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &prepared, &rest);
    Statement statement(prepared, sqlite3_finalize);
    if (!refusal_.empty()) return Failure(refusal_);
    if (result != SQLITE_OK) return Failure(Explain(sqlite3_errmsg(database_.get())));
    if (rest != sql.data() + sql.size() || sqlite3_bind_parameter_count(prepared) > 0)
      return Failure("it must be one expression, with no semicolon and no parameter");
    return statement;
  }

  std::string Explain(std::string_view said) const {
    constexpr std::string_view kNoColumn = "no such column: ";
    if (!said.starts_with(kNoColumn))
      return fmt::format("{}; write an SQLite expression, such as \"ext = 'jpg'\"", said);
    std::vector<std::string> names;
    for (const Field& column : table_.columns) names.emplace_back(column.name());
    std::string_view name = said.substr(kNoColumn.size());
    name = name.substr(0, name.find(" - should this be"));
    return fmt::format(
        "there is no column {} (text goes in single quotes, a name with spaces in double ones); {}",
        Quoted(name), SuggestColumns(name, names));
  }

  static int Authorize(void* self, int action, const char*, const char* second, const char*,
                       const char*) noexcept {
    Query& query = *static_cast<Query*>(self);
    const std::string_view name = second != nullptr ? second : "";
    if (action == SQLITE_FUNCTION && name.starts_with("random")) {
      query.refusal_ = "random() would differ from run to run; use --sample and --seed";
    } else if (action == SQLITE_READ || action == SQLITE_SELECT || action == SQLITE_RECURSIVE ||
               (action == SQLITE_FUNCTION && name != "load_extension" && !name.starts_with("fts"))) {
      return SQLITE_OK;
    } else {
      query.refusal_ = "it may only read the files' columns";
    }
    return SQLITE_DENY;
  }

  static int IsOverBudget(void* self) noexcept {
    Query& query = *static_cast<Query*>(self);
    query.steps_ += kStepsPerCheck;
    const uint64_t rows = query.files_.rows();
    if (query.steps_ > kStepsAtStart + kStepsAtStartPerRow * rows + kStepsPerRowDone * query.row_) return 1;
    // The coarse clock is much the quicker to read.
    if (const Duration now = TimeOn(CLOCK_MONOTONIC_COARSE); std::exchange(query.checked_at_, now) == now)
      return 0;
    const Duration allowed =
        kTimeAtStart + kTimeAtStartPerRow * static_cast<int64_t>(rows) + kTimePerRowDone * query.row_;
    return TimeOn(CLOCK_THREAD_CPUTIME_ID) - query.began_ > allowed ? 1 : 0;
  }

  static void IsWanted(sqlite3_context* context, int, sqlite3_value**) noexcept {
    const Query& query = *static_cast<Query*>(sqlite3_user_data(context));
    sqlite3_result_int(context, query.wanted_(query.row_) ? 1 : 0);
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): a Result is read only if it is ok.
  static void HasLabel(sqlite3_context* context, int, sqlite3_value** arguments) noexcept {
    const Query& query = *static_cast<Query*>(sqlite3_user_data(context));
    const int type = sqlite3_value_type(arguments[0]);
    const bool is_number = type == SQLITE_INTEGER || type == SQLITE_FLOAT;
    const double number = sqlite3_value_double(arguments[0]);
    const auto* wanted = reinterpret_cast<const char*>(sqlite3_value_text(arguments[0]));
    const FileId file = query.files_.file_of_row[query.row_];
    std::string scratch;
    bool found = false;
    for (RowId row = query.files_.first_row[file]; row < query.files_.first_row[file + 1] && !found; ++row) {
      const Field& field =
          is_number && query.label_number_.Get(row, scratch) ? query.label_number_ : query.label_;
      const std::optional<std::string_view> label = field.Get(row, scratch);
      found = wanted != nullptr && label &&
              (is_number ? SqlTyping::Equals(field, *label, number)
                         : *label == wanted ||
                               (ParseBoolean(*label) && ParseBoolean(*label) == ParseBoolean(wanted)));
    }
    sqlite3_result_int(context, found ? 1 : 0);
  }

  const FileSet& files_;
  const std::string& flag_;
  const std::string& expression_;
  const std::function<bool(RowId)> wanted_;
  SqlTable table_;
  SqlTyping typing_;
  const Field label_;
  const Field label_number_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
  std::string refusal_;
  RowId row_ = 0;  // That the outermost query is at.
  uint64_t steps_ = 0;
  const Duration began_ = TimeOn(CLOCK_THREAD_CPUTIME_ID);
  Duration checked_at_{};
};

}  // namespace

Result<std::vector<bool>> TestRows(const FileSet& files, const std::string& flag,
                                   const std::string& expression, const std::vector<bool>& rows) {
  std::vector<bool> holds;
  holds.reserve(files.rows());
  FEEDFS_TRY(
      Query(files, flag, expression, [&](RowId row) { return rows[row]; }).Run(true, [&](sqlite3_stmt* row) {
        holds.push_back(sqlite3_column_int(row, 0) != 0);
        return Status();
      }));
  return holds;
}

Result<Column> EvaluateRows(const FileSet& files, const std::string& flag, const std::string& expression,
                            const std::vector<bool>& wanted) {
  Column column(expression);
  const auto is_wanted = [&](RowId row) { return wanted[files.file_of_row[row]]; };
  FEEDFS_TRY(Query(files, flag, expression, is_wanted).Run(false, [&](sqlite3_stmt* row) {
    const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(row, 0));
    column.value_of_row.push_back(column.AddValue({text, static_cast<size_t>(sqlite3_column_bytes(row, 0))}));
    if (column.values.bytes() <= kResultsAtStart + kResultsPerRow * column.value_of_row.size())
      return Status();
    return InvalidError("its values are longer than the limit of " + FormatSize(kResultsPerRow) +
                        " a row; shorten them");
  }));
  return column;
}

Result<Column> ColumnOf(const FileSet& files, const std::string& flag, const std::string& text,
                        const std::vector<bool>& wanted) {
  const std::optional<Field> field = Field::Find(files, text);
  if (!field) return EvaluateRows(files, flag, text, wanted);
  Column column(text);
  if (field->column() != nullptr) column.notation = field->column()->notation;
  std::string scratch;
  for (RowId row = 0; row < files.rows(); ++row)
    column.value_of_row.push_back(column.AddValue(field->Get(row, scratch).value_or("")));
  return column;
}

}  // namespace feedfs
