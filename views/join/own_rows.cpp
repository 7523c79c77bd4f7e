#include "views/join/own_rows.h"

#include <algorithm>
#include <unordered_set>

#include "tables/unicode.h"
#include "views/join/join.h"
#include "views/join/key_column.h"

namespace feedfs {
namespace {

using Keys = std::unordered_set<std::string_view>;

// For each of the table's columns that is a key in the view, the values that it has there. A column may be
// one because another table's key has its name, but then its values in the view's rows are there too.
std::vector<std::pair<size_t, Keys>> KeysOf(const Table& table, const StoredValues& values) {
  std::vector<std::pair<size_t, Keys>> keys;
  const std::vector<std::string> names = ColumnNamesOf(table);
  for (size_t number = 0; number < names.size(); ++number) {
    for (const Column& column : values.columns) {
      if (!column.is_key || FoldCase(column.name) != FoldCase(names[number])) continue;
      Keys& own = keys.emplace_back(number, Keys()).second;
      for (size_t value = 0; value < column.values.size(); ++value) own.insert(column.values[value]);
    }
  }
  return keys;
}

}  // namespace

void KeepOwnRows(Table& table, const StoredValues& values) {
  std::vector<std::pair<size_t, Keys>> keys = KeysOf(table, values);
  // The join found that the first row is data.
  if (keys.empty() && table.header == Table::Header::kFirstRow) {
    TurnHeaderIntoRow(table);
    keys = KeysOf(table, values);
  }
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < table.rows(); ++row) {
    const auto cell = [&](const auto& key) { return table.columns[key.first].values[row]; };
    if (std::ranges::all_of(keys, [&](const auto& key) { return key.second.contains(cell(key)); }) &&
        std::ranges::any_of(keys, [&](const auto& key) { return !cell(key).empty(); }))
      rows.push_back(row);
  }
  if (rows.size() == table.rows()) return;
  table.is_partial = true;
  for (Table::Column& column : table.columns) column.values = column.values.Gather(rows);
}

}  // namespace feedfs
