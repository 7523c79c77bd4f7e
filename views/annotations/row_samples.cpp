#include "views/annotations/row_samples.h"

#include <algorithm>
#include <map>

#include "base/hash.h"

namespace feedfs {
namespace {

void Group(const AnnotationFile& annotations, FileSet& files) {
  std::map<FileId, FileId> leaders;
  const auto leader_of = [&](FileId file) {
    FileId leader = file;
    while (leaders.try_emplace(leader, leader).first->second != leader) leader = leaders[leader];
    return leaders[file] = leader;
  };
  for (uint32_t row = 0; row < annotations.rows.size(); ++row) {
    const std::span<const FileId> named = annotations.NamedBy(row);
    for (size_t i = 1; i < named.size(); ++i) {
      if (named[i - 1] == kNoFileId || named[i] == kNoFileId) continue;
      const auto [first, second] = std::minmax({leader_of(named[i - 1]), leader_of(named[i])});
      leaders[second] = first;
    }
  }
  if (!leaders.empty()) files.groups.resize(files.size());
  for (const auto& [file, any] : leaders) {
    if (files.groups[file] == 0) files.groups[file] = HashTo64(files.paths[leader_of(file)]) | 1;
  }
}

// For each column of names, which of the set's columns have a value for some file of it.
std::vector<std::vector<bool>> FindValued(const AnnotationFile& annotations, const FileSet& files) {
  std::vector valued(annotations.columns.size(), std::vector<bool>(files.columns.size()));
  for (size_t name = 0; name < annotations.named.size(); ++name) {
    const FileId file = annotations.named[name];
    for (size_t column = 0; column < files.columns.size() && file != kNoFileId; ++column) {
      if (!files.columns[column][files.first_row[file]].empty())
        valued[annotations.column_of_name[name]][column] = true;
    }
  }
  return valued;
}

Status ShareValues(const AnnotationFile& annotations, FileSet& files) {
  const std::vector<std::vector<bool>> valued = FindValued(annotations, files);
  const size_t giving =
      std::ranges::max_element(valued, {}, [](const auto& own) { return std::ranges::count(own, true); }) -
      valued.begin();
  struct Gift {
    RowId row;
    uint8_t name_column;  // Of the file that gets it.
  };
  std::multimap<FileId, Gift> gifts;
  for (uint32_t row = 0; row < annotations.rows.size(); ++row) {
    const std::span<const FileId> named = annotations.NamedBy(row);
    const auto columns =
        std::span(annotations.column_of_name).subspan(annotations.rows[row].first_name, named.size());
    const size_t giver = std::ranges::find(columns, giving) - columns.begin();
    if (giver == named.size() || IsIn(kNoFileId, named)) continue;
    for (size_t i = 0; i < named.size(); ++i) {
      if (valued[columns[i]] == valued[giving]) continue;
      for (RowId given = files.first_row[named[giver]]; given < files.first_row[named[giver] + 1]; ++given)
        gifts.emplace(named[i], Gift{given, columns[i]});
    }
  }
  if (gifts.empty()) return {};

  std::vector<RowId> old_rows;
  std::vector<std::pair<RowId, Gift>> by_new_row;
  std::vector<RowId> new_rows;
  for (RowId row = 0; row < files.rows(); ++row) {
    new_rows.push_back(old_rows.size());
    auto [gift, end] = gifts.equal_range(files.file_of_row[row]);
    if (gift == end) old_rows.push_back(row);
    for (; gift != end; ++gift) {
      by_new_row.emplace_back(old_rows.size(), gift->second);
      old_rows.push_back(row);
    }
    FEEDFS_TRY(CheckRows(old_rows.size(), files.columns.size()));
  }
  files.RepeatRows(old_rows);
  for (size_t column = 0; column < files.columns.size(); ++column) {
    std::vector<uint32_t>& values = files.columns[column].value_of_row;
    for (const auto& [row, gift] : by_new_row) {
      if (!valued[gift.name_column][column]) values[row] = values[new_rows[gift.row]];
    }
  }
  return {};
}

}  // namespace

Status JoinFilesOfRows(const AnnotationFile& annotations, FileSet& files) {
  Group(annotations, files);
  return annotations.columns.size() > 1 ? ShareValues(annotations, files) : Status();
}

}  // namespace feedfs
