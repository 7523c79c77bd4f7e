// A view is a catalog like any other, with attachments: this description, its files' values, and its tables.
// docs/formats.md describes them.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "tables/table.h"
#include "views/file_bytes.h"
#include "views/label_profile.h"
#include "views/recipe.h"
#include "views/select/selection.h"
#include "views/store/score_store.h"

namespace feedfs {

struct ViewDescription {
  static constexpr std::string_view kAttachment = "view";

  // kNotFound if `catalog` is a plain listing.
  static Result<ViewDescription> Of(const Catalog& catalog);
  std::string Encode() const;
  static std::optional<ViewDescription> Decode(std::string_view bytes);

  Recipe recipe;
  uint64_t id = 0;  // Outlasts a refresh, and so tells one from a new view of the same name.
  WallTime created_at = 0;
  uint64_t split_depth = 0;  // The most splits that any file has been through.
  LabelCounts labels;
  LabelProfile profile;
  OldVersions old_versions = OldVersions::kUnknown;  // In the worst of its stores.
};

// For each file, the path that it has in the recipe's sources, as a StringList.
inline constexpr std::string_view kSourcePaths = "source paths";
std::string TableAttachment(size_t number);
// The view's copy of one of its recipe's tables.
Result<Table> StoredTable(const Catalog& view, size_t number);

// A table's text, which the files' names help to parse; or a view's copy of it.
using TableInput = std::variant<std::string, Table>;

// All that it takes to make a view.
struct ViewInputs {
  std::string name;  // For CatalogInfo::source.
  Recipe recipe;
  std::vector<Input> inputs;  // One for each of the recipe's sources, and likewise the tables.
  std::vector<TableInput> tables;
  std::vector<Input> excluded;
  std::optional<Embeddings> embeddings;
  std::optional<ScoreStore> scores;
  uint64_t id = 0;  // 0 for a view that is not stored.
  WallTime created_at = 0;
  const Catalog* previous = nullptr;  // The view that is being refreshed.
  std::unique_ptr<FileBytes> bytes;
  OldVersions old_versions = OldVersions::kUnknown;
  // It is made to be looked into, so it gets YOLO's labels even with no steps, and the attachment
  // kSourcePaths.
  bool is_inspected = false;
};

// Writes the view's catalog into the empty `file`. It may have no files. What the user should know of goes
// into notices. Mistakes in the recipe are kInvalid.
Status MakeView(ViewInputs view_inputs, const Fd& file);

}  // namespace feedfs
