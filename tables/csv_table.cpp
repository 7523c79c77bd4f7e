#include "tables/csv_table.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "tables/csv_dialect.h"
#include "tables/spaced_table.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

using CsvCells = std::span<const std::string>;

// What a quoted cell with line breaks is. In a file that uses no quoting, a quote that begins one value and a
// quote that ends a later one look just like it.
enum class Breaks { kInOneCell, kBetweenRows, kUnclear };

Breaks JudgeBreaks(CsvCells cells, size_t width, const CsvDialect& dialect, const TableHints& hints) {
  std::string whole;
  for (const std::string& cell : cells)
    whole.append(&cell == cells.data() ? 0 : 1, dialect.delimiter).append(cell);
  std::ranges::replace(whole, '\r', '\n');
  size_t lines = 0;
  size_t naming = 0;
  size_t shaped = 0;
  size_t full = 0;
  std::string_view first_key;
  for (const std::string_view line : Split(whole, '\n')) {
    if (Trim(line).empty()) continue;
    const std::vector<std::string_view> parts = Split(line, dialect.delimiter);
    const std::string_view key =
        dialect.key.value_or(0) < parts.size() ? Trim(parts[dialect.key.value_or(0)]) : "";
    if (lines++ == 0) first_key = key;
    if (parts.size() == 1 && width > 1) continue;
    const auto names = [&](std::string_view cell) {
      return hints.names_file(cell) != TableHints::Naming::kNone;
    };
    const bool names_file = dialect.key ? names(key) : std::ranges::any_of(parts, names);
    naming += names_file ? 1 : 0;
    // A stem may be a number that matches by chance.
    const bool names_it_whole = hints.names_file(key) == TableHints::Naming::kName;
    shaped +=
        names_it_whole || (parts.size() == width && (names_file || IsShapedLike(key, first_key))) ? 1 : 0;
    full += parts.size() == width ? 1 : 0;
  }
  // Tab-separated files often have no quoting, and values seldom hold a tab.
  const bool tabs = dialect.delimiter == '\t';
  if (tabs && lines > 1 && naming == lines) return Breaks::kBetweenRows;
  return shaped > 1 || (tabs && lines > 1 && full == lines) ? Breaks::kUnclear : Breaks::kInOneCell;
}

class RowReader {
 public:
  RowReader(std::string_view text, const CsvDialect& dialect, const TableHints& hints)
      : text_(text), dialect_(dialect), hints_(hints) {}

  // Sets `bad_quote` if another way of quoting might do.
  Result<Table> Read(bool& bad_quote) {
    table_ = {.header = dialect_.top_is_data ? Table::Header::kNone : Table::Header::kFirstRow,
              .semicolons = dialect_.delimiter == ';'};
    size_t index = 0;
    Status status;
    const Status read =
        ForEachCsvRow(text_, dialect_.delimiter, dialect_.quoting, [&](CsvCells cells, size_t line) {
          status = CheckBreaks(cells, line);
          if (status.ok() && index++ >= dialect_.top) status = Add(cells, line);
          return status.ok();
        });
    bad_quote = !read.ok() || has_no_quoting_;
    FEEDFS_TRY(read.ok() ? status : read);
    return std::move(table_);
  }

 private:
  Status CheckBreaks(CsvCells cells, size_t line) {
    const auto has_break = [](const std::string& cell) { return Has(cell, '\n') || Has(cell, '\r'); };
    if (std::ranges::none_of(cells, has_break)) return {};
    const Breaks breaks =
        JudgeBreaks(cells, table_.columns.empty() ? cells.size() : table_.columns.size(), dialect_, hints_);
    if (breaks == Breaks::kInOneCell) return {};
    has_no_quoting_ = breaks == Breaks::kBetweenRows;
    return InvalidError(
        "a quote on line {} may begin a value of several lines, or be part of a value, with rows of their "
        "own after it; if so, put that value in quotes and double its own, or save the table as JSON Lines",
        line);
  }

  Status Add(CsvCells cells, size_t line) {
    if (table_.columns.empty()) {
      if (!dialect_.top_is_data) header_.assign(cells.begin(), cells.end());
      table_.columns.resize(dialect_.top_is_data ? std::max(dialect_.width, cells.size()) : cells.size());
      const size_t lines = std::ranges::count(text_, '\n');
      for (size_t i = 0; i < table_.columns.size(); ++i) {
        if (i < header_.size()) table_.columns[i].name = header_[i];
        if (table_.columns.size() * lines <= text_.size())
          table_.columns[i].values.Reserve(lines, text_.size() / table_.columns.size());
      }
    }
    if (cells.size() > table_.columns.size()) {
      return InvalidError(
          "line {} has {} cells, but {} {}; put quotes around values that hold the delimiter, or name every "
          "column",
          line, cells.size(), header_.empty() ? "those before it have" : "the header has",
          header_.empty() ? std::to_string(table_.columns.size())
                          : fmt::format("{} (the last is {})", header_.size(), Quoted(header_.back())));
    }
    // Files that were joined repeat their header.
    if (!std::ranges::equal(cells, header_)) {
      for (size_t i = 0; i < table_.columns.size(); ++i)
        table_.columns[i].values.Add(i < cells.size() ? cells[i] : std::string_view());
    }
    return table_.CheckLimits(text_.size());
  }

  const std::string_view text_;
  const CsvDialect& dialect_;
  const TableHints& hints_;
  Table table_;
  std::vector<std::string> header_;
  bool has_no_quoting_ = false;
};

}  // namespace

Result<Table> ParseCsv(std::string_view text, const TableHints& hints) {
  // The comma loses ties, since it is the likeliest to occur inside values.
  std::string_view delimiters = "\t;|,";
  const bool declared = text.size() > 5 && ToLower(text.substr(0, 4)) == "sep=";  // As Excel has it.
  if (declared) {
    delimiters = text.substr(4, 1);
    text.remove_prefix(5);
  }
  CsvDialect dialect = CsvDialect::Of(text, delimiters, hints);
  const bool has_spaces =
      !declared && (dialect.delimiter == ' ' || dialect.delimiter == kNoDelimiter || !dialect.key);
  const std::optional<std::string> tabbed = has_spaces ? SpacedTableWithTabs(text, hints) : std::nullopt;
  if (tabbed) dialect = CsvDialect::Of(text = *tabbed, "\t", hints);
  if (dialect.top > 0)
    LogInfo("{}: skipped {} above the table", hints.name, FormatCount(dialect.top, "line"));

  bool bad_quote = false;
  Result<Table> strict = RowReader(text, dialect, hints).Read(bad_quote);
  for (const Quoting quoting : {Quoting::kLenient, Quoting::kNone}) {
    if (!bad_quote || (quoting == Quoting::kNone && dialect.delimiter != '\t')) break;
    dialect.quoting = quoting;
    if (Result<Table> table = RowReader(text, dialect, hints).Read(bad_quote); !bad_quote) return table;
  }
  return strict;
}

}  // namespace feedfs
