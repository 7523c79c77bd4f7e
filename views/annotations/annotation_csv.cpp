// Finds where the rows and names of a metadata.csv lie. Quotes count as they do for pandas, which loads it.
#include <algorithm>

#include "base/text.h"
#include "tables/csv_dialect.h"
#include "tables/unicode.h"
#include "views/annotations/annotation_file.h"

namespace feedfs {
namespace {

using Span = AnnotationFile::Span;

class RowScanner {
 public:
  // Without `has_quoting`, a quote is text and each line is a row.
  RowScanner(std::string_view text, char delimiter, bool has_quoting)
      : text_(text), delimiter_(delimiter), has_quoting_(has_quoting) {}

  // Of the next row that is not blank. None at the end.
  std::vector<Span> Next() {
    std::vector<Span> cells;
    while (cells.empty() && at_ < text_.size()) {
      for (bool has_more = true; has_more; ++at_) {
        cells.push_back(TakeCell());
        has_more = text_.substr(at_).starts_with(delimiter_);
      }
      if (std::ranges::all_of(cells, [&](Span cell) { return Value(cell).empty(); })) cells.clear();
    }
    return cells;
  }

  std::string Value(Span span) const {
    const std::string_view cell = text_.substr(span.begin, span.end - span.begin);
    if (!has_quoting_ || cell.size() < 2 || !cell.starts_with('"') || !cell.ends_with('"'))
      return std::string(TrimCell(cell));
    std::string value;
    for (size_t i = 1; i + 1 < cell.size(); i += cell[i] == '"' ? 2 : 1) value += cell[i];
    return value;
  }

  bool has_open_quote() const { return has_open_quote_; }
  bool has_text_after_quote() const { return has_text_after_quote_; }

 private:
  Span TakeCell() {
    const size_t begin = at_;
    const bool is_quoted = has_quoting_ && text_.substr(at_).starts_with('"');
    bool inside = false;
    for (bool may_reopen = is_quoted; at_ < text_.size(); ++at_) {
      const char c = text_[at_];
      if (!inside && (c == delimiter_ || c == '\n' || c == '\r')) break;
      if (c == '"' && may_reopen) inside = !inside;
      may_reopen &= inside || c == '"';
    }
    has_open_quote_ |= inside;
    has_text_after_quote_ |= is_quoted && text_[at_ - 1] != '"';
    return {static_cast<uint32_t>(begin), static_cast<uint32_t>(at_)};
  }

  const std::string_view text_;
  const char delimiter_;
  const bool has_quoting_;
  size_t at_ = 0;
  bool has_open_quote_ = false;
  bool has_text_after_quote_ = false;
};

Span Whole(const std::vector<Span>& cells) { return {cells.front().begin, cells.back().end}; }

// Transcripts with bars or tabs between their cells begin with a quote whenever the speaker did.
bool HasQuoting(std::string_view text, char delimiter) {
  if (delimiter != '|' && delimiter != '\t') return true;
  RowScanner scanner(text, delimiter, true);
  if (const std::vector<Span> first = scanner.Next(); first.empty() || text[first[0].begin] != '"') {
    // Only a quoted name or header shows that a cell may have several lines.
    if (!Has(text, "\n\"")) return false;
  }
  while (!scanner.Next().empty()) continue;
  return !scanner.has_open_quote() && !scanner.has_text_after_quote();
}

// False if a quote is not closed.
bool FindRows(AnnotationFile& csv, const CsvDialect& dialect) {
  RowScanner scanner(csv.text, dialect.delimiter, HasQuoting(csv.text, dialect.delimiter));
  std::vector<size_t> columns;
  std::vector<Span> cells = scanner.Next();
  for (size_t row = 0; !cells.empty() && row < dialect.top + (dialect.top_is_data ? 0 : 1);
       ++row, cells = scanner.Next()) {
    csv.header.end = cells.back().end;
    for (size_t column = 0; column < cells.size() && row == dialect.top; ++column) {
      if (IsFileNameColumn(scanner.Value(cells[column]))) columns.push_back(column);
    }
  }
  csv.is_beside_files = !columns.empty();
  if (columns.empty() && dialect.key) columns = {*dialect.key};
  for (; !cells.empty(); cells = scanner.Next()) {
    csv.rows.push_back({Whole(cells), static_cast<uint32_t>(csv.names.size())});
    for (const size_t column : columns) {
      const std::string name = column < cells.size() ? scanner.Value(cells[column]) : "";
      if (!name.empty()) csv.AddName(std::to_string(column), name, cells[column]);
    }
  }
  return !scanner.has_open_quote();
}

}  // namespace

bool IsFileNameColumn(std::string_view name) {
  if (name.ends_with('s')) name.remove_suffix(1);
  return name == "file_name" || name.ends_with("_file_name");
}

Result<std::optional<AnnotationFile>> ParseMetadataCsv(std::string text, const TableHints& hints) {
  const CsvDialect dialect = CsvDialect::Of(text, "\t;|,", hints);
  AnnotationFile csv{.text = std::move(text),
                     .delimiter = dialect.delimiter == kNoDelimiter ? ',' : dialect.delimiter};
  if (csv.text.substr(std::min(csv.text.size(), csv.text.find_first_of("\r\n")), 2) == "\r\n")
    csv.line_end = "\r\n";
  const bool is_closed = FindRows(csv, dialect);
  if (csv.names.size() == 0) return std::optional<AnnotationFile>();
  if (!is_closed) {
    return InvalidError("a quote on line {} is not closed",
                        1 + std::ranges::count(csv[{0, csv.rows.back().span.begin}], '\n'));
  }
  return std::optional(std::move(csv));
}

}  // namespace feedfs
