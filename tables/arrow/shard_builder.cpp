#include "tables/arrow/shard_builder.h"

#include "base/text.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/string.h>

#include <charconv>
#include <nlohmann/json.hpp>
#include <span>

namespace feedfs {
namespace {

using Json = nlohmann::ordered_json;
using Kind = Shard::Column::Kind;

// Of a row, on average. Embeddings and decoded sound would take far more memory than all else.
constexpr uint64_t kBulkyValues = 256;
constexpr uint64_t kBulkyBytes = 16 << 10;
constexpr uint64_t kCellsAlwaysAllowed = 10'000'000;
constexpr uint64_t kCellsPerByte = 16;
constexpr uint64_t kMostCells = 500'000'000;
constexpr uint64_t kMostText = uint64_t{4} << 30;

// One value of an array, inside any extension or dictionary.
class Cell {
 public:
  Cell(const arrow::Array& array, int64_t index) : array_(&array), index_(index) {
    if (id() == arrow::Type::EXTENSION) {
      *this = {*As<arrow::ExtensionArray>().storage(), index};
    } else if (id() == arrow::Type::DICTIONARY && !is_null()) {
      *this = {*As<arrow::DictionaryArray>().dictionary(), As<arrow::DictionaryArray>().GetValueIndex(index)};
    }
  }

  arrow::Type::type id() const { return array_->type_id(); }
  bool is_null() const { return array_->IsNull(index_); }
  bool is_list() const { return id() != arrow::Type::STRUCT && array_->num_fields() == 1; }
  Cell Field(const std::string& name) const {
    return {*As<arrow::StructArray>().GetFieldByName(name), index_};
  }

  void ForEachElement(const std::function<void(const Cell&)>& visit) const {
    const auto each = [&](const auto& list) {
      for (int64_t i = 0; i < list.value_length(index_); ++i)
        visit({*list.values(), list.value_offset(index_) + i});
    };
    if (id() == arrow::Type::LIST || id() == arrow::Type::MAP) return each(As<arrow::ListArray>());
    if (id() == arrow::Type::LARGE_LIST) return each(As<arrow::LargeListArray>());
    if (id() == arrow::Type::FIXED_SIZE_LIST) return each(As<arrow::FixedSizeListArray>());
    if (id() == arrow::Type::LIST_VIEW) return each(As<arrow::ListViewArray>());
    if (id() == arrow::Type::LARGE_LIST_VIEW) return each(As<arrow::LargeListViewArray>());
    throw std::invalid_argument("a column is of the type " + array_->type()->name());
  }

  std::optional<std::string_view> Bytes() const {
    if (is_null()) return std::nullopt;
    if (arrow::is_binary_like(id())) return As<arrow::BinaryArray>().GetView(index_);
    if (arrow::is_large_binary_like(id())) return As<arrow::LargeBinaryArray>().GetView(index_);
    if (arrow::is_binary_view_like(id())) return As<arrow::BinaryViewArray>().GetView(index_);
    return std::nullopt;
  }

  // Only the values among what `node` has.
  Json ToJson(const Node& node) const {
    if (is_null()) return nullptr;
    if (node.children.empty()) return LeafToJson();
    Json json = node.is_list ? Json::array() : Json::object();
    if (node.is_list) {
      ForEachElement([&](const Cell& element) { json.push_back(element.ToJson(node.children.front())); });
      return json;
    }
    for (const Node& child : node.children) {
      if (!child.value_leaves.empty()) json[child.name] = Field(child.name).ToJson(child);
    }
    return json;
  }

 private:
  template <typename Array>
  const Array& As() const {
    return static_cast<const Array&>(*array_);
  }

  Json LeafToJson() const {
    if (const std::optional<std::string_view> text = Bytes()) return *text;
    if (id() == arrow::Type::INT64) return As<arrow::Int64Array>().Value(index_);
    if (id() == arrow::Type::INT32) return As<arrow::Int32Array>().Value(index_);
    if (id() == arrow::Type::DOUBLE) return As<arrow::DoubleArray>().Value(index_);
    if (id() == arrow::Type::FIXED_SIZE_BINARY)
      return arrow::HexEncode(As<arrow::FixedSizeBinaryArray>().GetView(index_));
    // By way of text, a float's 0.1 is not 0.10000000149.
    const std::string text =
        array_->GetScalar(index_).ValueOr(std::make_shared<arrow::NullScalar>())->ToString();
    if (arrow::is_floating(id())) return std::strtod(text.c_str(), nullptr);
    return arrow::is_integer(id()) || id() == arrow::Type::BOOL ? Json::parse(text) : Json(text);
  }

  const arrow::Array* array_;
  int64_t index_;
};

std::string TextOf(const Json& json) {
  if (json.is_string()) return json.get<std::string>();
  if (json.is_number_float() && std::isinf(json.get<double>())) return json > 0 ? "inf" : "-inf";
  const std::string text = DumpJson(json);
  return text == "null" ? "" : text;
}

// Negative numbers mark what has no label.
bool NameClasses(Json& numbers, const std::vector<std::string>& classes) {
  if (numbers.is_array())
    return std::ranges::all_of(numbers, [&](Json& number) { return NameClasses(number, classes); });
  if (!numbers.is_number_integer()) return numbers.is_null();
  if (numbers >= classes.size()) return false;
  numbers = numbers < 0 ? Json() : Json(classes[numbers.get<size_t>()]);
  return true;
}

void VisitSlots(const Cell& cell, std::span<const std::string> route, bool& begins_row,
                const VisitSlot& visit) {
  if (cell.is_null() || (route.empty() && !cell.is_list()))
    return visit(std::exchange(begins_row, false), cell.Bytes());
  if (!cell.is_list()) return VisitSlots(cell.Field(route.front()), route.subspan(1), begins_row, visit);
  bool is_empty = true;
  cell.ForEachElement([&](const Cell& element) {
    is_empty = false;
    VisitSlots(element, route, begins_row, visit);
  });
  if (is_empty) visit(std::exchange(begins_row, false), std::nullopt);
}

}  // namespace

void ForEachSlot(const arrow::RecordBatch& batch, const std::vector<std::string>& route,
                 const VisitSlot& visit) {
  const std::shared_ptr<arrow::Array> column = batch.GetColumnByName(route.front());
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    bool begins_row = true;
    VisitSlots({*column, row}, std::span(route).subspan(1), begins_row, visit);
  }
}

ShardBuilder::ShardBuilder(const Schema& schema, const Request& request)
    : schema_(schema), request_(request) {
  for (const MediumLeaf& leaf : schema.media)
    shard_.media.push_back({.name = leaf.name, .repetition = static_cast<uint64_t>(leaf.lists)});
}

bool ShardBuilder::IsRead(const Node& field) const {
  return !field.value_leaves.empty() && std::ranges::count(shard_.bulky, field.name) == 0;
}

void ShardBuilder::Weigh(const Node& field, uint64_t values, uint64_t bytes, uint64_t rows) {
  const bool is_bulky = bytes / kBulkyBytes > rows || (!field.has_text && values / kBulkyValues > rows);
  if (is_bulky && IsRead(field) && std::ranges::count(request_.bulky, field.name) == 0)
    shard_.bulky.push_back(field.name);
}

std::vector<int> ShardBuilder::Leaves() const {
  std::vector<int> leaves;
  for (const Node& field : schema_.fields) {
    if (IsRead(field)) leaves.insert(leaves.end(), field.value_leaves.begin(), field.value_leaves.end());
  }
  for (const MediumLeaf& medium : schema_.media) {
    if (medium.path_leaf >= 0) leaves.push_back(medium.path_leaf);
  }
  std::ranges::sort(leaves);
  return leaves;
}

arrow::Status ShardBuilder::CheckRows(uint64_t rows) const {
  const uint64_t most =
      std::min(kMostCells, kCellsAlwaysAllowed + kCellsPerByte * std::min(request_.size, kMostCells));
  if (rows <= most / std::max<size_t>(1, schema_.fields.size())) return {};
  return arrow::Status::CapacityError("it has more than the limit of ", most, " cells for its size");
}

arrow::Status ShardBuilder::AddValues(const Node& field, const arrow::Array& array, size_t& column) {
  const bool is_class = !field.classes.empty();
  if (column == shard_.columns.size()) {
    const bool is_text = field.has_text && field.children.empty();
    shard_.columns.push_back({field.name, is_class ? Kind::kClass : is_text ? Kind::kText : Kind::kJson});
    if (is_class) shard_.columns.push_back({field.name + "_id"});
  }
  StringList& values = shard_.columns[column++].values;
  StringList* numbers = is_class ? &shard_.columns[column++].values : nullptr;
  for (int64_t row = 0; row < array.length(); ++row) {
    Json json = Cell(array, row).ToJson(field);
    if (numbers != nullptr) numbers->Add(json.is_number() && json < 0 ? "" : TextOf(json));
    if (is_class && !NameClasses(json, field.classes)) {
      return arrow::Status::Invalid("row ", shard_.rows + row, " has the ", field.name, " ",
                                    (*numbers)[shard_.rows + row], ", and only ", field.classes.size(),
                                    " classes have names");
    }
    values.Add(TextOf(json));
    if (values.bytes() > kMostText)
      return arrow::Status::CapacityError("its column '", field.name,
                                          "' has more than the limit of 4 GiB of text");
  }
  return {};
}

arrow::Status ShardBuilder::Add(const arrow::RecordBatch& batch) {
  ARROW_RETURN_NOT_OK(CheckRows(shard_.rows + batch.num_rows()));
  size_t column = 0;
  for (const Node& field : schema_.fields) {
    if (IsRead(field)) ARROW_RETURN_NOT_OK(AddValues(field, *batch.GetColumnByName(field.name), column));
  }
  for (size_t i = 0; i < schema_.media.size(); ++i) {
    if (schema_.media[i].path_leaf < 0) continue;
    std::vector<std::string> route = schema_.media[i].route;
    route.back() = "path";
    ForEachSlot(batch, route, [&](bool, std::optional<std::string_view> path) {
      shard_.media[i].stored_paths.Add(path.value_or(""));
    });
  }
  shard_.rows += batch.num_rows();
  return {};
}

}  // namespace feedfs
