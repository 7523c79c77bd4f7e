#include "views/join.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "views/join_report.h"
#include "views/json_table.h"
#include "views/key_column.h"
#include "views/numbers.h"
#include "views/unicode.h"

namespace feedfs {
namespace {

struct Key {
  size_t column = 0;
  KeyMatches matches;
};

Status TooManyRows() {
  return {Code::kInvalid, fmt::format("it would make more than the limit of {}; drop some rows",
                                      FormatCount(kMaxRows, "row"))};
}

void NameNamelessColumns(Table& table) {
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (table.columns[i].name.empty()) table.columns[i].name = fmt::format("column{}", i + 1);
  }
}

Result<std::vector<size_t>> ColumnNamed(const Table& table, std::string_view on, bool& stems) {
  stems = !table.Find(on) && ToLower(on).starts_with("stem(") && on.ends_with(')');
  if (stems) on = on.substr(5, on.size() - 6);
  if (const std::optional<size_t> column = table.Find(on)) return std::vector{*column};
  std::vector<std::string> names;
  for (const Table::Column& column : table.columns) names.push_back(column.name);
  return Status(Code::kInvalid,
                fmt::format("it has no column {} for --on; {}", Quoted(on), SuggestColumns(on, names)));
}

Result<Key> FindKey(const FileSet& files, Table& table, const std::string& on) {
  const std::string& wanted = on.empty() ? table.key : on;
  // Searching also finds out whether there is a header, and --on column1 suggests that there is none.
  const bool search = wanted.empty() || (!table.Find(wanted) && wanted.find("column") != std::string::npos);
  Result<std::vector<size_t>> candidates = search ? FindKeyColumns(files, table) : std::vector<size_t>();
  NameNamelessColumns(table);
  bool stems = false;
  if (!wanted.empty()) candidates = ColumnNamed(table, wanted, stems);
  FEEDFS_TRY(candidates.status());
  std::optional<size_t> tried;
  for (const size_t column : *candidates) {
    FEEDFS_ASSIGN(KeyMatches matches, MatchKeys(files, table.columns[column].values, stems));
    if (!matches.pairs.empty()) return Key{column, std::move(matches)};
    tried = column;
  }
  return Status(Code::kInvalid, ExplainNoMatch(files, table, tried));
}

void MakeNamesUnique(Table& table, size_t key, const std::string& name) {
  if (table.header == Table::Header::kNone) {
    if (table.columns.size() == 2) table.columns[1 - key].name = "label";
    std::vector<std::string_view> names;
    for (const Table::Column& column : table.columns) names.push_back(column.name);
    LogInfo(fmt::format("{} has no header; its columns are called {}", name, fmt::join(names, ", ")));
  }
  std::set<std::string> taken;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    std::string& given = table.columns[i].name;
    std::string unique = given;
    for (int n = 2; Field::IsBuiltIn(unique) || !taken.insert(FoldCase(unique)).second; ++n) {
      unique = fmt::format("{}_{}", given, n);
    }
    if (unique != given && i != key) {
      LogWarning(fmt::format("{}: its column {} is called {} here, since that name is taken", name,
                             Quoted(given), Quoted(unique)));
    }
    given = unique;
  }
}

// The table's columns, with a value for each pair. Rows that have no file, such as a total at the foot, thus
// have no say in a column's type.
std::vector<Column> TakeColumns(Table& table, const Key& key) {
  std::vector<uint32_t> rows(key.matches.pairs.size());
  std::ranges::transform(key.matches.pairs, rows.begin(), &KeyMatches::Pair::row);
  std::vector<Column> columns;
  for (Table::Column& given : table.columns) {
    Column& column = columns.emplace_back(given.name);
    const StringList values = std::exchange(given.values, {}).Gather(rows);
    column.values.Reserve(rows.size() + 1, values.bytes());
    column.value_of_row.reserve(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) column.value_of_row.push_back(column.AddValue(values[i]));
  }
  columns[key.column].is_key = true;
  const bool commas = table.semicolons && std::ranges::any_of(columns, [](const Column& column) {
                        return HasDecimalCommas(column.values);
                      });
  for (Column& column : columns) {
    // 1,5 may well be two labels.
    const bool list =
        FoldCase(column.name) == "label" && !table.semicolons && HasDecimalCommas(column.values);
    if (column.is_key || list) continue;
    NormaliseBooleans(column.values);
    column.ambiguous =
        NormaliseNumbers(column.values, table.semicolons ? DecimalMark::kComma : DecimalMark::kUnknown,
                         commas ? DecimalMark::kUnknown : DecimalMark::kPoint)
            .value_or("");
  }
  return columns;
}

// What each new row is made of.
struct Combination {
  static constexpr uint32_t kNoPair = UINT32_MAX;
  std::vector<RowId> old_rows;
  std::vector<uint32_t> pairs;
  std::vector<bool> table_wins;

  void Add(RowId old_row, uint32_t pair, bool wins) {
    old_rows.push_back(old_row);
    pairs.push_back(pair);
    table_wins.push_back(wins);
  }
};

Result<Combination> Combine(FileSet& files, const std::vector<Column>& columns,
                            std::span<const KeyMatches::Pair> pairs) {
  std::vector<std::pair<const Column*, const Column*>> shared;
  for (const Column& column : columns) {
    if (const Column* old = files.FindColumn(column.name)) shared.emplace_back(old, &column);
  }
  Combination rows;
  uint32_t end = 0;
  for (FileId file = 0; file < files.size(); ++file) {
    const uint32_t begin = end;
    while (end < pairs.size() && pairs[end].file == file) ++end;
    for (RowId old_row = files.first_row[file]; old_row < files.first_row[file + 1]; ++old_row) {
      if (begin == end) rows.Add(old_row, Combination::kNoPair, false);
      for (uint32_t pair = begin; pair < end; ++pair) {
        const bool disagree = std::ranges::any_of(shared, [&](const auto& both) {
          const std::string_view ours = (*both.first)[old_row];
          const std::string_view theirs = (*both.second)[pair];
          return !ours.empty() && !theirs.empty() && ours != theirs;
        });
        rows.Add(old_row, pair, false);
        if (disagree) rows.Add(old_row, pair, true);
      }
      if (rows.old_rows.size() > kMaxRows) return TooManyRows();
    }
  }
  return rows;
}

void AddColumn(FileSet& files, Column column, const Combination& rows) {
  std::vector<uint32_t> value_of_row(files.rows(), Column::kNull);
  for (RowId row = 0; row < files.rows(); ++row) {
    if (rows.pairs[row] != Combination::kNoPair) value_of_row[row] = column.value_of_row[rows.pairs[row]];
  }
  column.value_of_row = std::move(value_of_row);
  Column* old = files.FindColumn(column.name);
  if (old == nullptr) return files.columns.push_back(std::move(column));
  old->is_key |= column.is_key;
  if (old->ambiguous.empty()) old->ambiguous = column.ambiguous;
  for (RowId row = 0; row < files.rows(); ++row) {
    if (!column[row].empty() && (rows.table_wins[row] || (*old)[row].empty())) {
      old->value_of_row[row] = old->AddValue(column[row]);
    }
  }
}

// In JSON, or as pandas saves a list.
std::optional<std::vector<std::string>> ParseList(std::string_view text) {
  if (!text.starts_with("['") || text.find('"') != std::string_view::npos) return ParseJsonList(text);
  std::string json(text);
  std::ranges::replace(json, '\'', '"');
  return ParseJsonList(json);
}

Status Join(FileSet& files, Table& table, const std::string& name, const std::string& on) {
  FEEDFS_ASSIGN(const Key key, FindKey(files, table, on));
  ReportJoin(files, table.columns[key.column], key.matches, name);
  MakeNamesUnique(table, key.column, name);
  std::erase_if(files.columns,
                [&](const Column& column) { return column.inherited && table.Find(column.name); });
  std::vector<Column> columns = TakeColumns(table, key);
  FEEDFS_ASSIGN(const Combination rows, Combine(files, columns, key.matches.pairs));
  files.RepeatRows(rows.old_rows);
  for (Column& column : columns) AddColumn(files, std::move(column), rows);
  for (const auto& [file, row] : key.matches.pairs) {
    if (files.files[file].rank == 0) files.files[file].rank = row + 1;
  }
  if (files.columns.size() <= kMaxColumns) return {};
  return {Code::kInvalid, fmt::format("the tables have more than the limit of {} columns; drop some",
                                      FormatCount(kMaxColumns))};
}

}  // namespace

Status JoinTable(FileSet& files, Table table, const std::string& name, const std::string& on) {
  Status status = Join(files, table, name, on);
  if (status.ok()) return status;
  return {status.code(), fmt::format("cannot join {}: {}", name, status.message())};
}

Status SpreadLabelLists(FileSet& files) {
  Column* label = files.FindColumn("label");
  if (label == nullptr) return {};
  Column spread(label->name);
  std::vector<RowId> old_rows;
  bool any_list = false;
  for (RowId row = 0; row < files.rows() && !any_list; ++row) any_list = (*label)[row].starts_with('[');
  if (!any_list) return {};
  for (RowId row = 0; row < files.rows(); ++row) {
    std::vector<std::string> elements =
        ParseList((*label)[row]).value_or(std::vector{std::string((*label)[row])});
    if (elements.empty()) elements.emplace_back();
    for (const std::string& element : elements) {
      old_rows.push_back(row);
      spread.value_of_row.push_back(spread.AddValue(element));
    }
    if (old_rows.size() > kMaxRows) return TooManyRows();
  }
  files.RepeatRows(old_rows);
  *label = std::move(spread);
  return {};
}

}  // namespace feedfs
