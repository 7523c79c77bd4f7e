#include "tables/csv_rows.h"

#include <csv.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/text.h"
#include "tables/table.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

struct Row {
  static void OnCell(void* bytes, size_t size, void* self) noexcept {
    Row& row = *static_cast<Row*>(self);
    std::string_view cell = TrimCell({static_cast<const char*>(bytes), size});
    // How leading zeros are kept from a spreadsheet: ="007".
    if (cell.size() >= 3 && cell.starts_with("=\"") && cell.ends_with('"'))
      cell = cell.substr(2, cell.size() - 3);
    if (row.count > kMaxColumns && (cell.empty() || row.filled > kMaxColumns)) return;
    if (row.count == row.cells.size()) row.cells.emplace_back();
    std::string& text = row.cells[row.count++] = cell;
    if (!cell.empty()) row.filled = row.count;
    if (Has(cell, "\r\n")) std::erase(text, '\r');
  }
  static void OnEnd(int, void* self) noexcept { static_cast<Row*>(self)->ended = true; }

  std::vector<std::string> cells;  // Reused from row to row.
  size_t count = 0;
  size_t filled = 0;
  bool ended = false;
};

std::string_view TakeLine(std::string_view& text) {
  size_t size = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
  size += text.substr(size).starts_with("\r\n") ? 2 : 1;
  const std::string_view line = text.substr(0, size);
  text.remove_prefix(line.size());
  return line;
}

}  // namespace

Status ForEachCsvRow(std::string_view text, char delimiter, Quoting quoting, const CsvRowVisitor& visit) {
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL | (quoting == Quoting::kStrict ? CSV_STRICT : 0));
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, delimiter);
  csv_set_blk_size(&parser, kMiB);
  if (quoting == Quoting::kNone) csv_set_quote(&parser, '\0');

  Row row;
  size_t first_line = 1;
  for (size_t line = 1; !text.empty(); ++line) {
    std::string_view bytes = TakeLine(text);
    bool sound =
        csv_parse(&parser, bytes.data(), bytes.size(), Row::OnCell, Row::OnEnd, &row) == bytes.size();
    if (sound && !row.ended && text.empty())
      sound = csv_parse(&parser, "\n", 1, Row::OnCell, Row::OnEnd, &row) == 1;
    if (!sound || (!row.ended && (text.empty() || quoting != Quoting::kStrict))) {
      return InvalidError(
          "a quote on line {} is not closed; close it, and double any quote that is part of a value",
          first_line);
    }
    if (!row.ended) continue;
    if (row.filled > 0 && !visit(std::span(row.cells).first(row.filled), first_line)) break;
    row.count = row.filled = 0;
    row.ended = false;
    first_line = line + 1;
  }
  return {};
}

}  // namespace feedfs
