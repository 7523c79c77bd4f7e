#include "backends/web/url_table.h"

#include <algorithm>

#include "backends/source.h"
#include "base/file.h"
#include "base/text.h"
#include "tables/shard_reader.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

// As a spreadsheet quotes a cell.
std::string_view Unquoted(std::string_view line) {
  const bool quoted = line.size() >= 2 && line.front() == '"' && line.find('"', 1) == line.size() - 1;
  return quoted ? TrimCell(line.substr(1, line.size() - 2)) : line;
}

bool BeginsAsUrl(std::string_view text) {
  return IsUrl(text) &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ3") == text.find(':');
}

// None if the text is a table.
Result<std::optional<std::vector<UrlRow>>> ParseUrlLines(std::string_view text) {
  std::optional<std::vector<UrlRow>> rows;
  size_t number = 0;
  for (const std::string_view whole : Split(text, !Has(text, '\n') ? '\r' : '\n')) {
    ++number;
    const std::string_view line = Unquoted(TrimCell(whole));
    if (line.empty() || line.starts_with('#')) continue;
    if (!rows) {
      if (!BeginsAsUrl(line) && ToLower(line) != "url") break;
      rows.emplace();
      if (!BeginsAsUrl(line)) continue;
    }
    if (!BeginsAsUrl(line))
      return InvalidError("line {} is no URL; begin it with https://, or with # to skip it", number);
    if (Has(line, '\t') || Has(line, " http://") || Has(line, " https://")) {
      return InvalidError(
          "line {} has more than a URL; give one a line, or begin a table with a "
          "header that names its url, path and size",
          number);
    }
    rows->push_back({std::string(line)});
  }
  return rows;
}

Result<size_t> FindUrlColumn(const Table& table) {
  if (const std::optional<size_t> named = table.Find("url")) return *named;
  const auto has_urls = [&](const Table::Column& column) {
    return table.rows() > 0 && BeginsAsUrl(column.values[0]);
  };
  const auto found = std::ranges::find_if(table.columns, has_urls);
  // With no header, nothing tells a column of paths or sizes from any other.
  if (std::ranges::count_if(table.columns, has_urls) == 1 && table.header != Table::Header::kNone)
    return found - table.columns.begin();
  return InvalidError("it has neither a URL a line, nor a header with a column called url; add one");
}

Result<std::vector<UrlRow>> UrlRowsOf(const Table& table) {
  FEEDFS_ASSIGN(const size_t urls, FindUrlColumn(table));
  std::vector<UrlRow> rows(table.rows());
  const auto fill = [&](std::optional<size_t> column, std::string UrlRow::*member) {
    for (size_t i = 0; column && i < rows.size(); ++i)
      rows[i].*member = TrimCell(table.columns[*column].values[i]);
  };
  fill(urls, &UrlRow::url);
  fill(table.Find("path"), &UrlRow::path);
  fill(table.Find("size"), &UrlRow::size);
  fill(table.Find("etag"), &UrlRow::etag);
  const auto wrong = std::ranges::find_if_not(rows, BeginsAsUrl, &UrlRow::url);
  if (wrong == rows.end()) return rows;
  return InvalidError("row {} below the header has no URL; give it one, or remove it",
                      wrong - rows.begin() + 1);
}

}  // namespace

Result<std::vector<UrlRow>> ParseUrlRows(std::string_view bytes, const std::string& name,
                                         const std::string& encoding) {
  if (IsShard(bytes)) {
    FEEDFS_ASSIGN(const Table columns, TableOfShard(bytes));
    return UrlRowsOf(columns);
  }
  FEEDFS_ASSIGN(const std::string text, DecodeTable(bytes, name, encoding));
  FEEDFS_ASSIGN(auto lines, ParseUrlLines(text));
  if (lines || Trim(text).empty()) return std::move(lines).value_or(std::vector<UrlRow>());
  const Result<Table> table =
      ParseTable(text, {name,
                        [](std::string_view cell) {
                          return BeginsAsUrl(cell) ? TableHints::Naming::kName : TableHints::Naming::kNone;
                        },
                        [](std::string_view cell) { return ToLower(cell) == "url"; }});
  if (!table.ok()) return InvalidError(WithSecretsStarred(table.status().message()));
  return UrlRowsOf(*table);
}

Result<std::vector<UrlRow>> ReadUrlRows(const std::string& path, const std::string& encoding) {
  FEEDFS_ASSIGN(const std::string bytes, ReadFile(path, kMaxTableSize));
  return ParseUrlRows(bytes, path, encoding);
}

}  // namespace feedfs
