#include "views/label_lists.h"

#include <algorithm>

#include "tables/json_table.h"

namespace feedfs {
namespace {

// In JSON, or as pandas saves a list.
std::optional<std::vector<std::string>> ParseList(std::string_view text) {
  if (!text.starts_with("['") || Has(text, '"')) return ParseJsonList(text);
  std::string json(text);
  std::ranges::replace(json, '\'', '"');
  return ParseJsonList(json);
}

}  // namespace

Status SpreadLabelLists(FileSet& files) {
  Column* label = files.FindColumn("label");
  if (label == nullptr) return {};
  bool any_list = false;
  for (RowId row = 0; row < files.rows() && !any_list; ++row) any_list = (*label)[row].starts_with('[');
  if (!any_list) return {};
  std::vector<Column*> lists = {label};
  if (Column* numbers = files.NumbersOf(*label)) lists.push_back(numbers);
  std::vector<Column> spread;
  for (const Column* list : lists) spread.emplace_back(list->WithoutValues()).is_list = true;
  std::vector<RowId> old_rows;
  for (RowId row = 0; row < files.rows(); ++row) {
    for (size_t i = 0; i < lists.size(); ++i) {
      const std::string_view cell = (*lists[i])[row];
      for (const std::string& element : ParseList(cell).value_or(std::vector{std::string(cell)}))
        spread[i].value_of_row.push_back(spread[i].AddValue(element));
      if (i == 0) old_rows.resize(std::max(old_rows.size() + 1, spread[i].value_of_row.size()), row);
      spread[i].value_of_row.resize(old_rows.size(), Column::kNull);
    }
    FEEDFS_TRY(CheckRows(old_rows.size(), files.columns.size()));
  }
  files.RepeatRows(old_rows);
  for (size_t i = 0; i < lists.size(); ++i) *lists[i] = std::move(spread[i]);
  return {};
}

}  // namespace feedfs
