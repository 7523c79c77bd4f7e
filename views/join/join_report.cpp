#include "views/join/join_report.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

// "3 files with no row (such as 'a.jpg')".
template <typename Describe>
std::string Unmatched(const std::vector<bool>& matched, const char* noun, const char* partner,
                      const Describe& describe) {
  const auto first = std::ranges::find(matched, false);
  return fmt::format("{} with no {}{}", FormatCount(std::ranges::count(matched, false), noun), partner,
                     first == matched.end() ? "" : " (such as " + describe(first - matched.begin()) + ")");
}

}  // namespace

void ReportJoin(FileSet& files, const Table::Column& key, const KeyMatches& matches,
                const std::string& name) {
  std::vector<bool> file_matched(files.size());
  std::vector<bool> row_matched(key.values.size());
  for (const auto& [file, row] : matches.pairs) file_matched[file] = row_matched[row] = true;
  StringList& strays = files.stray_rows.emplace_back(FileSet::StrayRows{name}).keys;
  for (size_t row = 0; row < key.values.size(); ++row) {
    if (!row_matched[row] && !key.values[row].empty()) strays.Add(key.values[row]);
  }
  const uint64_t matched = std::ranges::count(file_matched, true);
  for (FileId file = 0; file < files.size(); ++file) {
    if (!files.files[file].is_sample()) file_matched[file] = true;
  }
  LogInfo("{}: column {} matches {} by {}{}; {}, {}", name, Quoted(key.name), FormatCount(matched, "file"),
          matches.by,
          matches.ignored_prefix.empty() ? "" : ", ignoring its leading " + Quoted(matches.ignored_prefix),
          Unmatched(file_matched, "file", "row", [&](FileId file) { return files.Describe(file); }),
          Unmatched(row_matched, "row", "file", [&](size_t row) { return Quoted(key.values[row]); }));
  if (matches.in_other_case > 0) {
    LogInfo("{}: {} matched only in another letter case or form of accents", name,
            FormatCount(matches.in_other_case, "key"));
  }
}

std::string ExplainNoMatch(const FileSet& files, const Table& table, std::optional<size_t> key) {
  constexpr size_t kMostShown = 6;
  if (table.rows() == 0) return "it has a header but no rows; check what wrote it";
  const std::string example = files.size() == 0 ? "" : ", such as " + files.Describe(0);
  if (key) {
    const Table::Column& column = table.columns[*key];
    return fmt::format(
        "no value of {}, such as {}, is the path, name or stem of a file{}; check --on and the source",
        Quoted(column.name), Quoted(column.values[0]), example);
  }
  std::vector<std::string> cells;
  std::string remedy = "check that the table belongs to the source";
  for (const Table::Column& column : table.columns) {
    if (cells.size() < kMostShown)
      cells.push_back(fmt::format("{}={}", column.name, Quoted(column.values[0])));
    const std::string_view stem = NameOf(WithoutExtension(column.values[0]));
    for (FileId file = 0; file < files.size() && stem != NameOf(column.values[0]); ++file) {
      if (NameOf(WithoutExtension(files.paths[file])) != stem) continue;
      remedy = fmt::format("to ignore extensions, give --on {}", ShellQuote("stem(" + column.name + ")"));
      break;
    }
  }
  return fmt::format("no column holds the path, name or stem of a file{} (its first row is {}); {}", example,
                     fmt::join(cells, ", "), remedy);
}

}  // namespace feedfs
