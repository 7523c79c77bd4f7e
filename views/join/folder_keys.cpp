#include "views/join/folder_keys.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/hash.h"
#include "base/log.h"
#include "tables/file_names.h"
#include "tables/unicode.h"
#include "views/join/key_column.h"

namespace feedfs {
namespace {

// By each ending of their paths.
using FoldersByKey = std::unordered_map<std::string_view, std::vector<std::string_view>>;

FoldersByKey IndexFolders(const FileSet& files) {
  std::unordered_set<std::string_view> seen;
  FoldersByKey folders;
  for (FileId file = 0; file < files.size(); ++file) {
    for (std::string_view folder = DirOf(files.paths[file]); !folder.empty() && seen.insert(folder).second;
         folder = DirOf(folder)) {
      for (std::string_view ending = folder; !ending.empty(); ending = SplitAt(ending, '/').second)
        folders[ending].push_back(folder);
    }
  }
  return folders;
}

size_t CountDistinct(const StringList& values) {
  std::unordered_set<std::string_view> distinct;
  for (size_t row = 0; row < values.size(); ++row) distinct.insert(values[row]);
  return distinct.size();
}

size_t CountFolderRows(const FoldersByKey& folders, const StringList& values) {
  size_t matched = 0;
  for (size_t row = 0; row < values.size(); ++row) matched += folders.count(NormaliseKey(values[row]));
  return matched;
}

bool NamesClasses(const Table::Column& keys) {
  static const std::vector<std::string_view> words =
      Split("class classes label category wnid synset species breed", ' ');
  for (std::string_view rest = keys.name, word; !(word = TakeWord(rest)).empty();) {
    if (IsIn(ToLower(word), words)) return true;
  }
  // As ImageNet's are.
  const std::string_view first = keys.values[0];
  return first.size() == 9 && first.starts_with('n') && ParseUnsigned(first.substr(1));
}

}  // namespace

Result<std::optional<FolderKey>> FindFolderKey(const FileSet& files, Table& table,
                                               std::optional<size_t> column, size_t rows_to_beat) {
  const FoldersByKey folders = IndexFolders(files);
  if (folders.size() <= rows_to_beat) return std::optional<FolderKey>();
  const bool is_given = column.has_value();
  size_t most = is_given ? CountFolderRows(folders, table.columns[*column].values) : 0;
  for (size_t number = 0; number < table.columns.size() && !is_given; ++number) {
    const StringList& values = table.columns[number].values;
    const size_t matched = CountFolderRows(folders, values);
    if (matched <= rows_to_beat || matched < most || table.columns.size() == 1 ||
        CountDistinct(values) < values.size())
      continue;
    if (std::exchange(most, matched) == matched)
      return InvalidError("both {} and {} name folders; choose one with --on",
                          Quoted(table.columns[*column].name), Quoted(table.columns[number].name));
    column = number;
  }
  if (!column || most <= rows_to_beat) return std::optional<FolderKey>();
  if (const auto& [name, values, is_class, is_text] = table.columns[*column];
      !is_given && 2 * most < values.size() && ParseUnsigned(values[values.size() - 1])) {
    if (rows_to_beat > 0) return std::optional<FolderKey>();
    return InvalidError(
        "no column holds the files' names; {} has those of folders, but in only {} of {}, and may just "
        "number them; if it means the folders, give --on {}",
        Quoted(name), FormatCount(most), FormatCount(values.size(), "row"), ShellQuote(name));
  }
  if (table.header == Table::Header::kFirstRow &&
      folders.contains(NormaliseKey(table.columns[*column].name)) && !is_given)
    TurnHeaderIntoRow(table);

  const StringList& keys = table.columns[*column].values;
  std::unordered_map<std::string_view, std::vector<uint32_t>> rows_of_folder;
  for (uint32_t row = 0; row < keys.size(); ++row) {
    const std::string key = NormaliseKey(keys[row]);
    const auto found = folders.find(key);
    if (found == folders.end()) continue;
    const std::vector<std::string_view>& fitting = found->second;
    if (fitting.size() > 1 && !IsIn(key, fitting)) {
      return InvalidError(
          "the key {} matches both the folders {} and {}; choose the folder above one as the source, or put "
          "paths in the table",
          Quoted(keys[row]), Quoted(fitting[0]), Quoted(fitting[1]));
    }
    rows_of_folder[fitting.size() > 1 ? found->first : fitting[0]].push_back(row);
  }
  FolderKey key{*column, {.by = "folder"}};
  for (FileId file = 0; file < files.size(); ++file) {
    std::string_view folder = DirOf(files.paths[file]);
    while (!folder.empty() && !rows_of_folder.contains(folder)) folder = DirOf(folder);
    if (folder.empty()) continue;
    for (const uint32_t row : rows_of_folder.at(folder)) key.matches.pairs.push_back({file, row});
    FEEDFS_TRY(CheckRows(key.matches.pairs.size(), 0));
  }
  return key.matches.pairs.empty() ? std::nullopt : std::optional(std::move(key));
}

void GroupByFolderKey(FileSet& files, const Table& table, size_t column, const KeyMatches& matches,
                      const std::string& name) {
  const StringList& keys = table.columns[column].values;
  const size_t folders = CountDistinct(keys);
  const bool share_values = std::ranges::any_of(
      table.columns, [&](const Table::Column& other) { return CountDistinct(other.values) < folders; });
  if (!share_values || NamesClasses(table.columns[column]) ||
      !std::ranges::all_of(matches.pairs,
                           [&](const KeyMatches::Pair& pair) { return HasDigit(keys[pair.row]); }))
    return;
  files.groups.resize(files.size());
  for (const auto& [file, row] : matches.pairs) {
    if (files.groups[file] == 0) files.groups[file] = HashTo64(keys[row]) | 1;
  }
  LogInfo("{}: each of those folders is one sample; for each file to be one, give --group '{{path}}'", name);
}

}  // namespace feedfs
