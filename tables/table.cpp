#include "tables/table.h"

#include <algorithm>
#include <array>

#include "base/encoding.h"
#include "base/limits.h"
#include "base/text.h"
#include "tables/csv_table.h"
#include "tables/json_table.h"
#include "tables/packed_table.h"
#include "tables/shard_reader.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

Status RefuseOtherFormats(std::string_view bytes) {
  if (bytes.starts_with("\xd0\xcf\x11\xe0"))
    return InvalidError("it is an old or encrypted spreadsheet; save it as .xlsx or CSV");
  if (IsLfsPointer(bytes)) return InvalidError("it is {}", kLfsPointer);
  return {};
}

// A title or a column's name may begin with a bracket too.
bool LooksLikeJson(std::string_view text) {
  text = Trim(text);
  if (text.starts_with('{')) return true;
  if (!text.starts_with('[')) return false;
  text = Trim(text.substr(1));
  return text.empty() || Has("{[\"]", text.front());
}

Status CannotRead(const std::string& name, const Status& cause) {
  return cause.Wrap("cannot read " + name + ": ");
}

}  // namespace

std::optional<size_t> Table::Find(std::string_view name) const {
  const std::string wanted = FoldCase(Trim(name));
  for (size_t i = 0; i < columns.size(); ++i) {
    if (FoldCase(columns[i].name) == wanted) return i;
  }
  return std::nullopt;
}

Status Table::CheckLimits(uint64_t text_size) const {
  constexpr uint64_t kAlwaysAllowed = 10'000'000;
  constexpr uint64_t kCellsPerByte = 8;
  constexpr uint64_t kMemoryOfCell = 24;
  const uint64_t most =
      std::min({kMaxCells, kAlwaysAllowed + kCellsPerByte * text_size, UsableMemory() / kMemoryOfCell});
  if (columns.size() <= kMaxColumns && rows() * columns.size() <= most) return {};
  return InvalidError(
      "it has more than the limit of {} columns, or of {} cells, empty ones included, for "
      "its size and the memory here; drop some columns",
      FormatCount(kMaxColumns), FormatCount(most));
}

std::string Table::Encode() const {
  Encoder out;
  size_t size = 0;
  for (const Column& column : columns) size += column.values.bytes() + 2 * rows();
  out.Reserve(size);
  out.Varint(static_cast<uint64_t>(header))
      .Varint((semicolons ? 1 : 0) + (is_partial ? 2 : 0))
      .String(key)
      .Varint(columns.size());
  for (const Column& column : columns) column.values.EncodeTo(out.String(column.name));
  return out.Take();
}

std::optional<Table> Table::Decode(std::string_view bytes) {
  Decoder in(bytes);
  const uint64_t header = in.Varint();
  if (header > static_cast<uint64_t>(Header::kNone)) return std::nullopt;
  const uint64_t flags = in.Varint();
  Table table{.header = static_cast<Header>(header),
              .semicolons = (flags & 1) != 0,
              .key = std::string(in.String()),
              .is_partial = (flags & 2) != 0};
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    table.columns.push_back({std::string(in.String()), StringList::DecodeFrom(in)});
    if (table.columns.back().values.size() != table.rows() || !table.CheckLimits().ok()) return std::nullopt;
  }
  if (!in.ok() || table.columns.empty()) return std::nullopt;
  return table;
}

Result<std::string> DecodeTable(std::string_view bytes, const std::string& name,
                                const std::string& encoding) {
  const Result<std::optional<std::string>> unpacked = UnpackTable(bytes, name);
  if (!unpacked.ok()) return CannotRead(name, unpacked.status());
  if (*unpacked) bytes = **unpacked;
  if (IsShard(bytes))
    return CannotRead(name, InvalidError("it is Parquet or Arrow, packed again; unpack it"));
  if (const Status format = RefuseOtherFormats(bytes); !format.ok()) return CannotRead(name, format);
  Result<std::string> text = DecodeText(bytes, encoding);
  if (!text.ok()) {
    return CannotRead(name, InvalidError(text.status().message() +
                                         "; if it is CSV, TSV or JSON in another encoding, "
                                         "name that with --encoding, such as cp1252, cp932 or utf-16le"));
  }
  if (text->ends_with('\x1a')) text->pop_back();  // The end-of-file mark of DOS.
  return text;
}

Result<Table> ParseTable(std::string_view text, const TableHints& hints) {
  Result<Table> table = LooksLikeJson(text) ? ParseJson(text, hints.name) : ParseCsv(text, hints);
  if (table.ok() && table->columns.empty()) table = InvalidError("it has no rows; check what wrote it");
  return table.ok() ? std::move(table) : CannotRead(hints.name, table.status());
}

}  // namespace feedfs
