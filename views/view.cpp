#include "views/view.h"

#include <re2/re2.h>

#include "base/compression.h"
#include "views/store/stored_values.h"

namespace feedfs {
namespace {

// Version 1 stored no number: its description ends before this field.
constexpr uint64_t kDescriptionVersion = 5;

Status Damaged() {
  return CorruptError("the view's description is damaged or of a newer feedfs; create or import it again");
}

}  // namespace

std::string ViewDescription::Encode() const {
  Encoder out;
  recipe.EncodeTo(out);
  out.Fixed64(id).Fixed64(created_at).Varint(split_depth).Varint(labels.size());
  for (const auto& [label, files] : labels) out.String(label).Varint(files);
  recipe.EncodeSummaryTo(out.Varint(kDescriptionVersion));
  profile.EncodeTo(out);
  recipe.EncodeRulesTo(out);
  out.Varint(recipe.keep.size());
  for (const std::string& glob : recipe.keep) out.String(glob);
  out.Varint(static_cast<uint64_t>(old_versions));
  out.Varint(recipe.rows ? 1 : 0).String(recipe.metadata);
  return out.Take();
}

std::optional<ViewDescription> ViewDescription::Decode(std::string_view bytes) {
  Decoder in(bytes);
  ViewDescription description{Recipe::DecodeFrom(in), in.Fixed64(), static_cast<WallTime>(in.Fixed64()),
                              in.Varint()};
  for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    std::string label(in.String());
    description.labels.emplace_back(std::move(label), in.Varint());
  }
  const uint64_t version = in.rest().empty() ? 1 : in.Varint();
  if (version > kDescriptionVersion) return std::nullopt;
  if (version >= 2) {
    description.recipe.DecodeSummaryFrom(in);
    description.profile = LabelProfile::DecodeFrom(in);
  }
  description.recipe.is_migrated = true;  // From version 3, the stored value replaces this.
  if (version >= 3) description.recipe.DecodeRulesFrom(in);
  if (version >= 4) {
    for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left)
      description.recipe.keep.emplace_back(in.String());
    description.old_versions = static_cast<OldVersions>(in.Varint());
  } else if (!description.recipe.split.empty()) {
    // Before version 4, {split} meant a table's column, which is now spelt {(split)}.
    RE2::GlobalReplace(&description.recipe.layout, R"((?i)((?:^|[^{])(?:\{\{)*)\{\s*split\s*\})",
                       R"(\1{(split)})");
  }
  if (version >= 5) {
    description.recipe.rows = in.Varint() != 0;
    description.recipe.metadata = in.String();
  }
  if (!in.ok()) return std::nullopt;
  return description;
}

Result<ViewDescription> ViewDescription::Of(const Catalog& catalog) {
  FEEDFS_ASSIGN(const std::string_view bytes, catalog.Attachment(kAttachment));
  if (bytes.empty()) return NotFoundError("it is not a view");
  std::optional<ViewDescription> description = Decode(bytes);
  if (!description) return Damaged();
  return *std::move(description);
}

std::string TableAttachment(size_t number) { return fmt::format("table {}", number); }

Result<Table> StoredTable(const Catalog& view, size_t number) {
  FEEDFS_ASSIGN(const std::string_view attachment, view.Attachment(TableAttachment(number)));
  std::optional<Table> table = Table::Decode(Decompress(attachment, kMaxAttachmentSize).value_or(""));
  if (!table) return Damaged();
  return *std::move(table);
}

}  // namespace feedfs
