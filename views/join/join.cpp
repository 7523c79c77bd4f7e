#include "views/join/join.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "tables/numbers.h"
#include "tables/unicode.h"
#include "views/field.h"
#include "views/join/folder_keys.h"
#include "views/join/join_report.h"

namespace feedfs {
namespace {

struct Key {
  size_t column = 0;
  KeyMatches matches;

  bool names_folders() const { return matches.by == "folder"; }
};

std::string NameOfNameless(size_t column) { return fmt::format("column{}", column + 1); }

void NameNamelessColumns(Table& table) {
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (table.columns[i].name.empty()) table.columns[i].name = NameOfNameless(i);
  }
}

Result<std::vector<size_t>> ColumnNamed(const Table& table, std::string_view on, KeyPart& part) {
  if (const std::string call = ToLower(on.substr(0, 5));
      !table.Find(on) && on.ends_with(')') && (call == "stem(" || call == "name(")) {
    part = call == "stem(" ? KeyPart::kStem : KeyPart::kName;
    on = on.substr(5, on.size() - 6);
  }
  if (const std::optional<size_t> column = table.Find(on)) return std::vector{*column};
  std::vector<std::string> names;
  for (const Table::Column& column : table.columns) names.push_back(column.name);
  return InvalidError("it has no column {} for --on; {}", Quoted(on), SuggestColumns(on, names));
}

Result<Key> FindKey(const FileSet& files, const FileNames& file_names, Table& table, const std::string& on) {
  const std::string& wanted = on.empty() ? table.key : on;
  // Searching also finds out whether there is a header, and --on column1 suggests that there is none.
  const bool search = wanted.empty() || (!table.Find(wanted) && Has(wanted, "column"));
  Result<std::vector<size_t>> candidates =
      search ? FindKeyColumns(files, file_names, table) : std::vector<size_t>();
  NameNamelessColumns(table);
  KeyPart part = KeyPart::kWhole;
  if (!wanted.empty()) candidates = ColumnNamed(table, wanted, part);
  FEEDFS_TRY(candidates.status());
  std::optional<size_t> tried;
  Key key;
  for (size_t i = 0; i < candidates->size() && key.matches.pairs.empty(); ++i) {
    tried = key.column = (*candidates)[i];
    FEEDFS_ASSIGN(key.matches, MatchKeys(files, table.columns[key.column].values, part));
  }
  if (!key.matches.pairs.empty() && key.matches.by != "stem") return key;
  // A number matches the slices of every scan by chance, so a stem with many files counts for less.
  std::vector<bool> has_file(table.rows());
  for (const auto& [file, row] : key.matches.pairs) has_file[row] = true;
  const auto rows = static_cast<size_t>(std::ranges::count(has_file, true));
  const size_t to_beat = key.matches.pairs.size() > 2 * rows ? rows / 2
                         : key.matches.pairs.size() > rows   ? rows - 1
                                                             : rows;
  if (to_beat >= table.rows() && rows > 0) return key;
  FEEDFS_ASSIGN(std::optional<FolderKey> folders,
                FindFolderKey(files, table, wanted.empty() ? std::nullopt : tried, to_beat));
  NameNamelessColumns(table);
  if (folders) return Key{folders->column, std::move(folders->matches)};
  if (rows > 0) return key;
  return InvalidError(ExplainNoMatch(files, table, tried));
}

void MakeNamesUnique(Table& table, size_t key, const std::string& name) {
  if (table.header == Table::Header::kNone) {
    if (table.columns.size() == 2) table.columns[1 - key].name = "label";
    std::vector<std::string_view> names;
    for (const Table::Column& column : table.columns) names.push_back(column.name);
    LogInfo("{} has no header; its columns are called {}", name, fmt::join(names, ", "));
  }
  const std::vector<std::string> names = ColumnNamesOf(table);
  for (size_t i = 0; i < table.columns.size(); ++i) {
    std::string& given = table.columns[i].name;
    const std::string& unique = names[i];
    if (unique != given && i != key) {
      LogWarning("{}: its column {} is called {} here, since that name is taken", name, Quoted(given),
                 Quoted(unique));
    }
    given = unique;
  }
}

// All rows have a say, also those that have no file.
std::vector<Notation> NotationsOf(const Table& table, size_t key) {
  std::vector<DecimalEvidence> evidence(table.columns.size());
  DecimalEvidence of_table;
  for (size_t i = 0; i < evidence.size(); ++i) {
    if (i != key) evidence[i] = DecimalEvidence::Of(table.columns[i].values);
    of_table.points |= evidence[i].points;
    of_table.commas |= evidence[i].commas;
  }
  std::vector<Notation> notations;
  for (size_t i = 0; i < evidence.size(); ++i) {
    notations.push_back({evidence[i].Judge(of_table, table.semicolons),
                         i == key ? DateOrder::kUnclear : DateOrderOf(table.columns[i].values)});
  }
  return notations;
}

// The table's columns, with a value for each pair. Among numbers, a mark such as NA is NULL. Rows that have
// no file, such as a total at the foot, have no say in that.
std::vector<Column> TakeColumns(Table& table, const Key& key) {
  const std::vector<Notation> notations = NotationsOf(table, key.column);
  std::vector<uint32_t> rows(key.matches.pairs.size());
  std::ranges::transform(key.matches.pairs, rows.begin(), &KeyMatches::Pair::row);
  std::vector<Column> columns;
  for (Table::Column& given : table.columns) {
    Column column(given.name);
    column.is_key = columns.size() == key.column;
    column.is_text = given.is_text;
    column.notation = notations[columns.size()];
    const StringList values = std::exchange(given.values, {}).Gather(rows);
    column.values.Reserve(rows.size() + 1, values.bytes());
    column.value_of_row.reserve(rows.size());
    std::optional<bool> has_numbers;
    for (size_t i = 0; i < rows.size(); ++i) {
      const bool marked =
          !column.is_key && !column.is_text && !values[i].empty() && IsOnlyAMissingMark(values[i]);
      if (marked && !has_numbers) has_numbers = AreNumbersOrBooleans(values);
      column.value_of_row.push_back(marked && *has_numbers ? Column::kNull : column.AddValue(values[i]));
    }
    if (given.is_class) column.NoteClasses(values);
    columns.push_back(std::move(column));
  }
  return columns;
}

// As FileSet::shared_keys, but by pair. None if each row has one file.
std::optional<Column> FindSharedKeys(const StringList& keys, const KeyMatches& matches,
                                     const std::string& name) {
  std::vector<uint8_t> files_of_row(keys.size());
  for (const auto& [file, row] : matches.pairs) files_of_row[row] = std::min(files_of_row[row] + 1, 2);
  if (std::ranges::count(files_of_row, 2) == 0) return std::nullopt;
  Column shared(name);
  std::vector<uint32_t> value_of_key(keys.size());
  for (size_t row = 0; row < keys.size(); ++row)
    value_of_key[row] = files_of_row[row] == 2 ? shared.AddValue(keys[row]) : Column::kNull;
  for (const auto& [file, row] : matches.pairs) shared.value_of_row.push_back(value_of_key[row]);
  return shared;
}

// How many rows a join would make, not counting those for values that disagree.
uint64_t CountCombinations(const FileSet& files, std::span<const KeyMatches::Pair> pairs) {
  uint64_t rows = files.rows();
  for (size_t i = 1; i < pairs.size(); ++i) {
    if (const FileId file = pairs[i].file; file == pairs[i - 1].file)
      rows += files.first_row[file + 1] - files.first_row[file];
  }
  return rows;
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
      if (!shared.empty()) FEEDFS_TRY(CheckRows(rows.old_rows.size(), files.columns.size() + columns.size()));
    }
  }
  return rows;
}

// From a value for each pair to one for each row.
Column Spread(Column column, const Combination& rows) {
  std::vector<uint32_t> value_of_row(rows.pairs.size(), Column::kNull);
  for (RowId row = 0; row < value_of_row.size(); ++row) {
    if (rows.pairs[row] != Combination::kNoPair) value_of_row[row] = column.value_of_row[rows.pairs[row]];
  }
  column.value_of_row = std::move(value_of_row);
  return column;
}

void AddColumn(FileSet& files, Column column, const Combination& rows) {
  Column* old = files.FindColumn(column.name);
  if (old == nullptr) return files.columns.push_back(std::move(column));
  old->is_key |= column.is_key;
  old->is_text |= column.is_text;
  old->notation.Merge(column.notation);
  for (RowId row = 0; row < files.rows(); ++row) {
    if (!column[row].empty() && (rows.table_wins[row] || (*old)[row].empty()))
      old->value_of_row[row] = old->AddValue(column[row]);
  }
}

Status Join(FileSet& files, const FileNames& file_names, Table& table, const std::string& name,
            const std::string& on) {
  FEEDFS_ASSIGN(const Key key, FindKey(files, file_names, table, on));
  FEEDFS_TRY(
      CheckRows(CountCombinations(files, key.matches.pairs), files.columns.size() + table.columns.size()));
  ReportJoin(files, table.columns[key.column], key.matches, name);
  MakeNamesUnique(table, key.column, name);
  for (const Table::Column& given : table.columns) {
    if (const Column* old = files.FindColumn(given.name); old != nullptr && old->inherited)
      files.DropColumn(given.name);
  }
  std::optional<Column> shared = key.names_folders()
                                     ? std::nullopt
                                     : FindSharedKeys(table.columns[key.column].values, key.matches, name);
  if (key.names_folders()) GroupByFolderKey(files, table, key.column, key.matches, name);
  std::vector<Column> columns = TakeColumns(table, key);
  FEEDFS_ASSIGN(const Combination rows, Combine(files, columns, key.matches.pairs));
  files.RepeatRows(rows.old_rows);
  for (Column& column : columns) AddColumn(files, Spread(std::move(column), rows), rows);
  if (shared) files.shared_keys.push_back(Spread(*std::move(shared), rows));
  for (const auto& [file, row] : key.matches.pairs) {
    if (files.files[file].rank == 0) files.files[file].rank = row + 1;
  }
  if (files.columns.size() <= kMaxColumns) return {};
  return InvalidError("the tables have more than the limit of {} columns; drop some",
                      FormatCount(kMaxColumns));
}

}  // namespace

std::vector<std::string> ColumnNamesOf(const Table& table) {
  std::vector<std::string> names;
  std::set<std::string> taken;
  for (const Table::Column& column : table.columns) {
    const std::string given = column.name.empty() ? NameOfNameless(names.size()) : column.name;
    std::string& unique = names.emplace_back(given);
    for (int n = 2; Field::IsBuiltIn(unique) || !taken.insert(FoldCase(unique)).second; ++n)
      unique = fmt::format("{}_{}", given, n);
  }
  return names;
}

Status JoinTable(FileSet& files, const FileNames& file_names, Table table, const std::string& name,
                 const std::string& on) {
  return Join(files, file_names, table, name, on).Wrap("cannot join " + name + ": ");
}

}  // namespace feedfs
