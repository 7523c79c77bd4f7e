#include "views/store/stored_values.h"

#include "base/compression.h"
#include "tables/table.h"
#include "views/field.h"

namespace feedfs {
namespace {

// A column's flags.
constexpr uint64_t kIsKey = 1;
constexpr uint64_t kHasNotation = 2;
constexpr uint64_t kDecimalMark = 4;
constexpr uint64_t kDateOrder = 16;
constexpr uint64_t kIsText = 64;
constexpr uint64_t kClasses = 128;
constexpr uint64_t kIsList = 512;

uint64_t FlagsOf(const Column& column) {
  return (column.is_key ? kIsKey : 0) + (column.is_text ? kIsText : 0) + (column.is_list ? kIsList : 0) +
         kClasses * static_cast<uint64_t>(column.classes) + kHasNotation +
         kDecimalMark * static_cast<uint64_t>(column.notation.decimal_mark) +
         kDateOrder * static_cast<uint64_t>(column.notation.date_order);
}

}  // namespace

std::string StoredValues::Encode(const std::vector<Column>& columns, std::span<const RowId> rows,
                                 std::span<const RowId> first_row) {
  Encoder out;
  size_t size = first_row.size();
  for (const Column& column : columns)
    size += (column.values.bytes() / column.values.size() + 2) * rows.size();
  out.Reserve(size);
  out.Varint(first_row.size() - 1);
  for (size_t file = 1; file < first_row.size(); ++file) out.Varint(first_row[file] - first_row[file - 1]);
  out.Varint(columns.size());
  std::vector<uint32_t> values(rows.size());
  for (const Column& column : columns) {
    out.String(column.name).Varint(FlagsOf(column)).String("");
    std::ranges::transform(rows, values.begin(), [&](RowId row) { return column.value_of_row[row]; });
    for (size_t i = 0; i < values.size(); ++i) {
      column.values.LookAhead(i, values.size(), [&](size_t ahead) { return values[ahead]; });
      out.String(column.values[values[i]]);
    }
  }
  return Compress(out.bytes());
}

Result<StoredValues> StoredValues::Of(const Catalog& catalog) {
  FEEDFS_ASSIGN(const std::string_view attachment, catalog.Attachment(kValuesAttachment));
  if (attachment.empty()) return StoredValues();
  const Status damaged(Code::kCorrupt, "the view's values are damaged; create or import it again");
  const std::string bytes = Decompress(attachment, kMaxAttachmentSize).value_or("");
  Decoder in(bytes);
  if (in.Varint() != catalog.root().files) return damaged;
  StoredValues stored{.first_row = {0}};
  for (uint64_t file = 0; file < catalog.root().files; ++file) {
    const uint64_t rows = in.Varint();
    if (rows == 0 || rows > kMaxRows - stored.first_row.back()) return damaged;
    stored.first_row.push_back(stored.first_row.back() + rows);
  }
  const uint64_t columns = in.Varint();
  if (columns > kMaxColumns) return damaged;
  while (stored.columns.size() < columns) {
    Column& column = stored.columns.emplace_back(std::string(in.String()));
    const uint64_t flags = in.Varint();
    const bool was_ambiguous = !in.String().empty();
    for (RowId row = 0; row < stored.first_row.back() && in.ok(); ++row)
      column.value_of_row.push_back(column.AddValue(in.String()));
    column.is_key = (flags & kIsKey) != 0;
    column.is_text = (flags & kIsText) != 0;
    column.is_list = (flags & kIsList) != 0;
    column.classes = static_cast<Column::Classes>(flags / kClasses % 4);
    column.notation = {static_cast<DecimalMark>(flags / kDecimalMark % 4),
                       static_cast<DateOrder>(flags / kDateOrder % 4)};
    // Views of versions 1 and 2 hold numbers with a point, or else a value that could be read in two ways.
    if ((flags & kHasNotation) == 0)
      column.notation = {was_ambiguous ? DecimalMark::kUnclear : DecimalMark::kPoint,
                         DateOrderOf(column.values)};
    if (Field::IsBuiltIn(column.name)) return damaged;
  }
  if (!in.ok()) return damaged;
  return stored;
}

}  // namespace feedfs
