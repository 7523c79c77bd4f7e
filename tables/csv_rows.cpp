#include "tables/csv_rows.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "tables/table.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

bool IsLineBreak(char c) { return c == '\n' || c == '\r'; }

struct CellReader {
  // Up to the delimiter or the line break. None if a quote is out of place. It lasts until the next call.
  std::optional<std::string_view> Take() {
    if (const std::string_view start = AfterBlanks(text); start.starts_with('"') && quoting != Quoting::kNone)
      return TakeQuoted(start.substr(1));
    const std::string_view cell(text.begin(), std::ranges::find_if(text, [&](char c) { return Ends(c); }));
    text.remove_prefix(cell.size());
    return quoting == Quoting::kStrict && Has(cell, '"') ? std::nullopt : std::optional(cell);
  }

  std::optional<std::string_view> TakeQuoted(std::string_view rest) {
    unquoted.clear();
    for (size_t quote = 0; (quote = rest.find('"')) != std::string_view::npos; unquoted += '"') {
      unquoted += rest.substr(0, quote);
      rest.remove_prefix(quote + 1);
      if (const std::string_view after = AfterBlanks(rest); after.empty() || Ends(after.front())) {
        if (quoting != Quoting::kStrict && std::ranges::any_of(unquoted, IsLineBreak)) break;
        text = after;
        line += std::ranges::count_if(
            unquoted, [](const char& c) { return c == '\n' || (c == '\r' && (&c)[1] != '\n'); });
        return unquoted;
      }
      if (!rest.starts_with('"') && quoting == Quoting::kStrict) break;
      rest.remove_prefix(rest.starts_with('"') ? 1 : 0);
    }
    return std::nullopt;
  }

  // Returns whether the row goes on.
  bool TakeSeparator() {
    const bool ends_row = text.empty() || IsLineBreak(text.front());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
    line += ends_row ? 1 : 0;
    return !ends_row;
  }

  bool Ends(char c) const { return c == delimiter || IsLineBreak(c); }
  std::string_view AfterBlanks(std::string_view rest) const {
    while ((rest.starts_with(' ') || rest.starts_with('\t')) && rest.front() != delimiter)
      rest.remove_prefix(1);
    return rest;
  }

  std::string_view text;
  const char delimiter;
  const Quoting quoting;
  size_t line = 1;
  std::string unquoted;
};

struct Row {
  void Add(std::string_view cell) {
    cell = TrimCell(cell);
    // How leading zeros are kept from a spreadsheet: ="007".
    if (cell.size() >= 3 && cell.starts_with("=\"") && cell.ends_with('"'))
      cell = cell.substr(2, cell.size() - 3);
    if (count > kMaxColumns && (cell.empty() || filled > kMaxColumns)) return;
    if (count == cells.size()) cells.emplace_back();
    std::string& text = cells[count++] = cell;
    if (!cell.empty()) filled = count;
    if (Has(cell, "\r\n")) std::erase(text, '\r');
  }

  std::vector<std::string> cells;  // Reused from row to row.
  size_t count = 0;
  size_t filled = 0;
};

}  // namespace

Status ForEachCsvRow(std::string_view text, char delimiter, Quoting quoting, const CsvRowVisitor& visit) {
  CellReader reader{text, delimiter, quoting};
  for (Row row; !reader.text.empty(); row.count = row.filled = 0) {
    const size_t line = reader.line;
    do {
      const std::optional<std::string_view> cell = reader.Take();
      if (!cell) {
        return InvalidError(
            "a quote on line {} is not closed; close it, and double any quote that is part of a value", line);
      }
      row.Add(*cell);
    } while (reader.TakeSeparator());
    if (row.filled > 0 && !visit(std::span(row.cells).first(row.filled), line)) break;
  }
  return {};
}

}  // namespace feedfs
