#include "views/annotations/annotation_file.h"

#include <algorithm>

namespace feedfs {

void AnnotationFile::AddName(std::string_view column, std::string_view name, Span span) {
  const size_t number = std::ranges::find(columns, column, &NameColumn::title) - columns.begin();
  if (number == kMostNameColumns) return;
  if (number == columns.size()) columns.push_back({std::string(column)});
  names.Add(name);
  name_spans.push_back(span);
  column_of_name.push_back(number);
}

void AnnotationFile::DropColumns(const std::vector<bool>& is_dropped) {
  AnnotationFile left;
  for (size_t column = 0; column < columns.size(); ++column) {
    if (!is_dropped[column]) left.columns.push_back(columns[column]);
  }
  for (uint32_t row = 0; row < rows.size(); ++row) {
    for (uint32_t name = std::exchange(rows[row].first_name, left.names.size()); name < EndOfNames(row);
         ++name) {
      if (is_dropped[column_of_name[name]]) continue;
      left.AddName(columns[column_of_name[name]].title, names[name], name_spans[name]);
      left.named.push_back(named[name]);
    }
  }
  columns = std::move(left.columns);
  names = std::move(left.names);
  name_spans = std::move(left.name_spans);
  column_of_name = std::move(left.column_of_name);
  named = std::move(left.named);
}

}  // namespace feedfs
