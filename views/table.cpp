#include "views/table.h"

#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "views/csv_table.h"
#include "views/json_table.h"
#include "views/unicode.h"

namespace feedfs {
namespace {

Status RefuseOtherFormats(std::string_view bytes) {
  struct Format {
    std::string_view magic;
    std::string_view advice;
  };
  constexpr std::string_view kSpreadsheet = "a spreadsheet or a zip file; save or unpack the table as CSV";
  constexpr std::array<Format, 6> kFormats = {{
      {"PAR1\x15",
       "Parquet; pipe it in as CSV: duckdb -csv -nullvalue '' -c \"FROM 'FILE.parquet'\" | feedfs ... "
       "--labels -"},
      {"PK\x03\x04", kSpreadsheet},
      {"\xd0\xcf\x11\xe0", kSpreadsheet},
      {"\x1f\x8b", "compressed; pipe it in: zcat FILE | feedfs ... --labels -"},
      {"\x28\xb5\x2f\xfd", "compressed; pipe it in: zstdcat FILE | feedfs ... --labels -"},
      {"version https://git-lfs", "a Git LFS pointer; fetch the table with: git lfs pull"},
  }};
  for (const Format& format : kFormats) {
    const bool parquet = &format == kFormats.data() && bytes.starts_with("PAR1") && bytes.ends_with("PAR1");
    if (parquet || bytes.starts_with(format.magic))
      return {Code::kInvalid, fmt::format("it is {}", format.advice)};
  }
  return {};
}

// A title or a column's name may begin with a bracket too.
bool LooksLikeJson(std::string_view text) {
  text = Trim(text);
  if (text.starts_with('{')) return true;
  if (!text.starts_with('[')) return false;
  text = Trim(text.substr(1));
  return text.empty() || std::string_view("{[\"]").find(text.front()) != std::string_view::npos;
}

Result<Table> Parse(std::string bytes, const std::string& name, std::string_view known_column) {
  FEEDFS_TRY(RefuseOtherFormats(bytes));
  FEEDFS_ASSIGN(const std::string text, DecodeText(std::move(bytes), name, "CSV, TSV, JSON or JSON Lines"));
  FEEDFS_ASSIGN(Table table,
                LooksLikeJson(text) ? ParseJson(text, name) : ParseCsv(text, name, known_column));
  if (table.columns.empty()) return Status(Code::kInvalid, "it has no rows; check what wrote it");
  return table;
}

}  // namespace

std::optional<size_t> Table::Find(std::string_view name) const {
  const std::string wanted = FoldCase(Trim(name));
  for (size_t i = 0; i < columns.size(); ++i) {
    if (FoldCase(columns[i].name) == wanted) return i;
  }
  return std::nullopt;
}

Status Table::CheckLimits() const {
  if (columns.size() <= kMaxColumns && rows() * columns.size() <= kMaxCells) return {};
  return {Code::kInvalid,
          fmt::format("it has more than the limit of {} columns or {} cells; drop some columns",
                      FormatCount(kMaxColumns), FormatCount(kMaxCells))};
}

std::string Table::Encode() const {
  Encoder out;
  size_t size = 0;
  for (const Column& column : columns) size += column.values.bytes() + 2 * rows();
  out.Reserve(size);
  out.Varint(static_cast<uint64_t>(header)).Varint(semicolons ? 1 : 0).String(key).Varint(columns.size());
  for (const Column& column : columns) column.values.EncodeTo(out.String(column.name));
  return out.Take();
}

std::optional<Table> Table::Decode(std::string_view bytes) {
  Decoder in(bytes);
  const uint64_t header = in.Varint();
  if (header > static_cast<uint64_t>(Header::kNone)) return std::nullopt;
  Table table{
      .header = static_cast<Header>(header), .semicolons = in.Varint() != 0, .key = std::string(in.String())};
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    table.columns.push_back({std::string(in.String()), StringList::DecodeFrom(in)});
    if (table.columns.back().values.size() != table.rows() || !table.CheckLimits().ok()) return std::nullopt;
  }
  if (!in.ok() || table.columns.empty()) return std::nullopt;
  return table;
}

Result<Table> ParseTable(std::string bytes, const std::string& name, std::string_view known_column) {
  Result<Table> table = Parse(std::move(bytes), name, known_column);
  if (table.ok()) return table;
  return Status(table.status().code(), fmt::format("cannot read {}: {}", name, table.status().message()));
}

}  // namespace feedfs
