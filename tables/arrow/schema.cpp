#include "tables/arrow/schema.h"

#include <arrow/extension_type.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

namespace feedfs {
namespace {

constexpr int kDeepestField = 32;
constexpr int kMostLeaves = 1900;

class SchemaWalker {
 public:
  SchemaWalker(Schema& schema, const std::function<bool(int)>& is_plain)
      : schema_(schema), is_plain_(is_plain) {}

  // `place` has the route and the lists above `field`.
  arrow::Result<Node> Walk(const arrow::Field& field, const MediumLeaf& place, int depth) {
    if (depth > kDeepestField)
      return arrow::Status::CapacityError("its columns are nested deeper than the limit of ", kDeepestField);
    if (schema_.leaves >= kMostLeaves)
      return arrow::Status::CapacityError("it has more than the limit of ", kMostLeaves, " columns");
    const arrow::DataType& type = StorageOf(*field.type());
    Node node{field.name()};
    node.is_list = type.id() != arrow::Type::STRUCT && type.num_fields() == 1;
    if (type.id() != arrow::Type::STRUCT && type.num_fields() > 1)
      return arrow::Status::NotImplemented("the type ", type.name(), " of its column '", field.name(), "'");
    if (type.num_fields() == 0) AddLeaf(type, place, node);
    const size_t first_medium = schema_.media.size();
    for (const auto& child : type.fields()) {
      MediumLeaf below = place;
      node.is_list ? static_cast<void>(++below.lists) : below.route.push_back(child->name());
      ARROW_ASSIGN_OR_RAISE(node.children.emplace_back(), Walk(*child, below, depth + 1));
    }
    if (schema_.media.size() == first_medium + 1) PairWithPath(node, place, schema_.media.back());
    for (const Node& child : node.children) {
      node.value_leaves.insert(node.value_leaves.end(), child.value_leaves.begin(), child.value_leaves.end());
      node.has_text |= child.has_text;
    }
    return node;
  }

 private:
  void AddLeaf(const arrow::DataType& type, MediumLeaf place, Node& node) {
    place.leaf = schema_.leaves++;
    if (!IsBinary(type.id()) || !is_plain_(place.leaf)) {
      node.value_leaves = {place.leaf};
      node.has_text = IsString(type.id());
      return;
    }
    for (const std::string& name : place.route) {
      const bool is_implied = &name == &place.route.back() && place.route.size() > 1 && name == "bytes";
      if (!is_implied) place.name += (place.name.empty() ? "" : ".") + name;
    }
    schema_.media.push_back(std::move(place));
  }

  // Hugging Face stores a file as a struct of `bytes` and `path`.
  static void PairWithPath(Node& node, const MediumLeaf& place, MediumLeaf& medium) {
    const auto path = std::ranges::find(node.children, "path", &Node::name);
    if (node.is_list || medium.route.size() != place.route.size() + 1 || medium.route.back() != "bytes" ||
        medium.lists != place.lists || path == node.children.end() || !path->children.empty())
      return;
    medium.path_leaf = std::exchange(path->value_leaves, {}).front();
    path->has_text = false;
  }

  Schema& schema_;
  const std::function<bool(int)>& is_plain_;
};

// Two classes of one name would become one folder.
std::vector<std::string> ClassesOf(const nlohmann::json& feature) {
  if (feature.is_array() && feature.size() == 1) return ClassesOf(feature[0]);
  if (!feature.is_object()) return {};
  if (feature.contains("feature")) return ClassesOf(feature["feature"]);
  if (feature.value("_type", nlohmann::json()) != "ClassLabel") return {};
  std::vector<std::string> classes;
  std::set<std::string> taken = {""};
  for (const nlohmann::json& given : feature.value("names", nlohmann::json::array())) {
    std::string& name = classes.emplace_back(given.is_string() ? given.get<std::string>() : given.dump());
    while (!taken.insert(name).second) name += "_" + std::to_string(classes.size() - 1);
  }
  return classes;
}

void NameClasses(const std::string& metadata, Schema& schema) {
  const auto shallow = [](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
    return depth < kDeepestField;
  };
  const nlohmann::json parsed = nlohmann::json::parse(metadata, shallow, false);
  const nlohmann::json::json_pointer features("/info/features");
  for (Node& field : schema.fields) {
    if (parsed.contains(features / field.name)) field.classes = ClassesOf(parsed[features / field.name]);
  }
}

}  // namespace

const arrow::DataType& StorageOf(const arrow::DataType& type) {
  if (type.id() == arrow::Type::EXTENSION)
    return StorageOf(*static_cast<const arrow::ExtensionType&>(type).storage_type());
  if (type.id() == arrow::Type::DICTIONARY)
    return StorageOf(*static_cast<const arrow::DictionaryType&>(type).value_type());
  return type;  // NOLINT(bugprone-return-const-ref-from-parameter): types belong to their schema.
}

bool IsBinary(arrow::Type::type id) {
  return id == arrow::Type::BINARY || id == arrow::Type::LARGE_BINARY || id == arrow::Type::BINARY_VIEW;
}

bool IsString(arrow::Type::type id) {
  return id == arrow::Type::STRING || id == arrow::Type::LARGE_STRING || id == arrow::Type::STRING_VIEW;
}

arrow::Result<Schema> Schema::Of(const arrow::Schema& given, const std::function<bool(int)>& is_plain) {
  if (!given.HasDistinctFieldNames()) return arrow::Status::NotImplemented("two columns of one name");
  Schema schema;
  SchemaWalker walker(schema, is_plain);
  for (const auto& field : given.fields()) {
    ARROW_ASSIGN_OR_RAISE(schema.fields.emplace_back(), walker.Walk(*field, {.route = {field->name()}}, 1));
  }
  if (given.metadata()) NameClasses(given.metadata()->Get("huggingface").ValueOr(""), schema);
  return schema;
}

}  // namespace feedfs
