#include "tables/coco.h"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "base/text.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

using Rows = std::vector<size_t>;
constexpr size_t kNoRow = SIZE_MAX;

Rows RowsOf(const Table& elements, std::string_view list) {
  Rows rows;
  for (size_t row = 0; row < elements.rows(); ++row) {
    if (elements.columns.front().values[row] == list) rows.push_back(row);
  }
  return rows;
}

class CocoField {
 public:
  CocoField(const Table& elements, std::string_view name) {
    if (const auto column = elements.Find(name)) values_ = &elements.columns[*column].values;
  }
  std::string_view operator[](size_t row) const { return values_ != nullptr ? (*values_)[row] : ""; }

 private:
  const StringList* values_ = nullptr;
};

Result<std::unordered_map<std::string_view, size_t>> IndexById(const Table& elements, std::string_view list) {
  const CocoField ids(elements, "id");
  std::unordered_map<std::string_view, size_t> index;
  for (const size_t row : RowsOf(elements, list)) {
    if (index.emplace(ids[row], row).second) continue;
    return InvalidError("two {} have the id {}; give each its own", list, Quoted(ids[row]));
  }
  return index;
}

// Adds the fields that `rows` have, one of which, or kNoRow, belongs to each row of `table`.
void AddFields(const Table& elements, const Rows& rows, const std::string& kind, Table& table) {
  for (const Table::Column& field : std::span(elements.columns).subspan(1)) {
    if (std::ranges::all_of(rows, [&](size_t row) { return row == kNoRow || field.values[row].empty(); }))
      continue;
    std::string name = kind == "category" && field.name == "name" ? "label" : field.name;
    if (name == "id" || ToLower(field.name) == "label" || (table.Find(name) && name != "image_id"))
      name = fmt::format("{}_{}", kind, name);
    if (table.Find(name)) continue;  // An id, which the list that refers to it has added.
    Table::Column& column = table.columns.emplace_back(Table::Column{name});
    for (const size_t row : rows) column.values.Add(row == kNoRow ? "" : field.values[row]);
  }
}

}  // namespace

bool IsCocoOutline(std::string_view list, std::string_view field) {
  return list == "annotations" && (field == "segmentation" || field == "keypoints");
}

bool IsCoco(const Table& elements) {
  return elements.Find("id") && !RowsOf(elements, "images").empty() &&
         (elements.Find("image_id") || !RowsOf(elements, "categories").empty());
}

Result<Table> FlattenCoco(const Table& elements) {
  FEEDFS_ASSIGN(const auto image_by_id, IndexById(elements, "images"));
  FEEDFS_ASSIGN(const auto category_by_id, IndexById(elements, "categories"));
  const CocoField image_ids(elements, "image_id");
  const CocoField category_ids(elements, "category_id");
  std::vector<std::pair<size_t, size_t>> pairs;  // Of an image and an annotation.
  std::vector<bool> annotated(elements.rows());
  for (const size_t row : RowsOf(elements, "annotations")) {
    const auto image = image_by_id.find(image_ids[row]);
    pairs.emplace_back(image == image_by_id.end() ? kNoRow : image->second, row);
    if (image != image_by_id.end()) annotated[image->second] = true;
  }
  for (const auto& [id, row] : image_by_id) {
    if (!annotated[row]) pairs.emplace_back(row, kNoRow);
  }
  std::ranges::sort(pairs);

  Rows images;
  Rows annotations;
  Rows categories;
  for (const auto& [image, annotation] : pairs) {
    const std::string_view id = annotation == kNoRow ? "" : category_ids[annotation];
    const auto category = category_by_id.find(id);
    if (!id.empty() && category == category_by_id.end() && !category_by_id.empty())
      return InvalidError("an annotation has the category_id {}; add that to categories", id);
    images.push_back(image);
    annotations.push_back(annotation);
    categories.push_back(category == category_by_id.end() ? kNoRow : category->second);
  }
  Table table;
  AddFields(elements, images, "image", table);
  if (table.Find("file_name")) table.key = "file_name";
  AddFields(elements, annotations, "annotation", table);
  AddFields(elements, categories, "category", table);
  FEEDFS_TRY(table.CheckLimits());
  return table;
}

}  // namespace feedfs
