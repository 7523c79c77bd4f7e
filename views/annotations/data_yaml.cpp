#include "views/annotations/data_yaml.h"

#include <yaml.h>

#include <algorithm>
#include <memory>
#include <span>

#include "base/encoding.h"
#include "base/path.h"
#include "base/text.h"
#include "tables/file_names.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

// libyaml's time grows with the square of the depth, and its dumper recurses.
constexpr int kDeepestYaml = 500;

class YamlParser : public yaml_parser_t {
 public:
  explicit YamlParser(std::string_view text) : yaml_parser_t{} {
    yaml_parser_initialize(this);
    yaml_parser_set_input_string(this, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  }
  YamlParser(const YamlParser&) = delete;
  ~YamlParser() { yaml_parser_delete(this); }

  Status Failure() const {
    return InvalidError("line {}: {}", problem_mark.line + 1, problem == nullptr ? "out of memory" : problem);
  }
};

Status CheckDepth(std::string_view text) {
  YamlParser parser(text);
  for (int depth = 0; depth <= kDeepestYaml;) {
    yaml_event_t event;
    if (yaml_parser_parse(&parser, &event) == 0) return parser.Failure();
    const yaml_event_type_t type = event.type;
    yaml_event_delete(&event);
    if (type == YAML_STREAM_END_EVENT || type == YAML_DOCUMENT_END_EVENT) return {};
    depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT ? 1 : 0;
    depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT ? 1 : 0;
  }
  return InvalidError("it is nested deeper than the limit of {}", kDeepestYaml);
}

// Nodes are known by their numbers, and the root's is 1.
class YamlDocument : public yaml_document_t {
 public:
  YamlDocument() : yaml_document_t{} {}
  YamlDocument(const YamlDocument&) = delete;
  ~YamlDocument() { yaml_document_delete(this); }

  Status Load(std::string_view text) {
    FEEDFS_TRY(CheckDepth(text));
    YamlParser parser(text);
    return yaml_parser_load(&parser, this) != 0 ? Status() : parser.Failure();
  }
  yaml_node_t* Node(int number, yaml_node_type_t type) {
    yaml_node_t* node = yaml_document_get_node(this, number);
    return node != nullptr && node->type == type ? node : nullptr;
  }
  // Empty for null, and for what is no scalar.
  std::string_view Scalar(int number) {
    const yaml_node_t* node = Node(number, YAML_SCALAR_NODE);
    if (node == nullptr) return "";
    const std::string_view value(reinterpret_cast<const char*>(node->data.scalar.value),
                                 node->data.scalar.length);
    return node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && (value == "null" || value == "~") ? ""
                                                                                                   : value;
  }
  std::span<yaml_node_item_t> Items(int number) {
    yaml_node_t* node = Node(number, YAML_SEQUENCE_NODE);
    return node == nullptr ? std::span<yaml_node_item_t>()
                           : std::span(node->data.sequence.items.start, node->data.sequence.items.top);
  }
  std::span<yaml_node_pair_t> Pairs(int number) {
    yaml_node_t* node = Node(number, YAML_MAPPING_NODE);
    return node == nullptr ? std::span<yaml_node_pair_t>()
                           : std::span(node->data.mapping.pairs.start, node->data.mapping.pairs.top);
  }
  int AddScalar(std::string_view value, yaml_scalar_style_t style) {
    return yaml_document_add_scalar(this, nullptr, reinterpret_cast<const yaml_char_t*>(value.data()),
                                    static_cast<int>(value.size()), style);
  }
};

std::optional<size_t> PartOfKey(std::string_view key) {
  const auto* const found = std::ranges::find(DataYaml::kParts, key == "validation" ? "val" : key);
  return found == DataYaml::kParts.end() ? std::nullopt
                                         : std::optional<size_t>(found - DataYaml::kParts.begin());
}

}  // namespace

bool IsNamedAsYaml(std::string_view path) {
  return EqualsIgnoringCase(ExtensionOf(path), ".yaml") || EqualsIgnoringCase(ExtensionOf(path), ".yml");
}

Result<Table> TableOfClassNames(std::string text) {
  FEEDFS_ASSIGN(const std::optional<DataYaml> yaml, DataYaml::Parse(std::move(text)));
  if (!yaml) return InvalidError("it has no names of classes, as YOLO's data.yaml does; give CSV or JSON");
  Table table{.columns = {{"class"}, {"label"}}};
  for (const auto& [number, name] : yaml->names) {
    table.columns[0].values.Add(std::to_string(number));
    table.columns[1].values.Add(name);
  }
  return table;
}

ClassNames ClassNamesIn(const Table& table) {
  ClassNames names;
  for (size_t row = 0; row < table.rows(); ++row)
    names[ParseUnsigned(table.columns.front().values[row]).value_or(0)] = table.columns.back().values[row];
  return names;
}

Result<ClassNames> ParseClassList(std::string_view bytes, const std::string& encoding) {
  FEEDFS_ASSIGN(const std::string text, DecodeText(bytes, encoding));
  ClassNames names;
  for (const std::string_view line : SplitLines(Trim(text))) names.emplace(names.size(), TrimCell(line));
  return Trim(text).empty() ? ClassNames() : names;
}

Result<std::optional<DataYaml>> DataYaml::Parse(std::string text) {
  if (!Has(text, "names")) return std::optional<DataYaml>();
  YamlDocument document;
  FEEDFS_TRY(document.Load(text));
  DataYaml yaml{.text = std::move(text)};
  for (const auto [key, value] : document.Pairs(1)) {
    const std::string_view name = document.Scalar(key);
    if (name == "path") yaml.path = document.Scalar(value);
    if (const std::optional<size_t> part = PartOfKey(name)) {
      if (!document.Scalar(value).empty()) yaml.places[*part].emplace_back(document.Scalar(value));
      for (const int item : document.Items(value)) yaml.places[*part].emplace_back(document.Scalar(item));
    }
    if (name != "names") continue;
    for (const int item : document.Items(value)) yaml.names.emplace(yaml.names.size(), document.Scalar(item));
    for (const auto [number, called] : document.Pairs(value)) {
      if (const std::optional<uint64_t> id = ParseUnsigned(document.Scalar(number)))
        yaml.names[*id] = document.Scalar(called);
    }
  }
  return yaml.names.empty() ? std::nullopt : std::optional(std::move(yaml));
}

Result<std::string> DataYaml::WithPlaces(const Places& other) const {
  YamlDocument document;
  FEEDFS_TRY(document.Load(text));
  const std::span<yaml_node_pair_t> pairs = document.Pairs(1);
  const auto is_replaced = [&](yaml_node_pair_t pair) {
    const std::string_view key = document.Scalar(pair.key);
    return key == "path" || PartOfKey(key) || (has_new_names && (key == "names" || key == "nc"));
  };
  document.Node(1, YAML_MAPPING_NODE)->data.mapping.pairs.top -=
      std::ranges::remove_if(pairs, is_replaced).size();
  document.Node(1, YAML_MAPPING_NODE)->data.mapping.style = YAML_BLOCK_MAPPING_STYLE;
  bool is_sound = true;
  const auto add = [&](const std::string& string) {
    return document.AddScalar(string, YAML_DOUBLE_QUOTED_SCALAR_STYLE);
  };
  const auto set = [&](int mapping, std::string_view key, int value) {
    is_sound &= yaml_document_append_mapping_pair(
                    &document, mapping, document.AddScalar(key, YAML_PLAIN_SCALAR_STYLE), value) != 0;
  };
  for (size_t part = 0; part < kParts.size(); ++part) {
    if (other[part].empty()) continue;
    if (!std::ranges::all_of(other[part], IsUtf8)) return InvalidError("a folder's name is not UTF-8");
    const int value = other[part].size() == 1
                          ? add(other[part][0])
                          : yaml_document_add_sequence(&document, nullptr, YAML_BLOCK_SEQUENCE_STYLE);
    for (size_t i = 0; other[part].size() > 1 && i < other[part].size(); ++i)
      is_sound &= yaml_document_append_sequence_item(&document, value, add(other[part][i])) != 0;
    set(1, kParts[part], value);
  }
  if (has_new_names) {
    const int mapping = yaml_document_add_mapping(&document, nullptr, YAML_BLOCK_MAPPING_STYLE);
    for (const auto& [number, name] : names) set(mapping, std::to_string(number), add(name));
    set(1, "names", mapping);
  }
  std::string written;
  yaml_emitter_t emitter;
  yaml_emitter_initialize(&emitter);
  const std::unique_ptr<yaml_emitter_t, decltype(&yaml_emitter_delete)> owner(&emitter, yaml_emitter_delete);
  yaml_emitter_set_unicode(&emitter, 1);
  const auto append = [](void* out, unsigned char* bytes, size_t size) {
    static_cast<std::string*>(out)->append(reinterpret_cast<const char*>(bytes), size);
    return 1;
  };
  yaml_emitter_set_output(&emitter, append, &written);
  if (!is_sound || yaml_emitter_dump(&emitter, &document) == 0 || yaml_emitter_flush(&emitter) == 0)
    throw std::bad_alloc();
  return written;
}

}  // namespace feedfs
