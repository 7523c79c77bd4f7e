#include "views/annotations/write_metadata.h"

#include <fmt/ranges.h>

#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tables/unicode.h"
#include "views/field.h"

namespace feedfs {
namespace {

std::string JsonString(std::string_view text) { return DumpJson(nlohmann::json(text)); }

// Each line has every key, and each key one type, since readers take those from the first lines.
class MetadataWriter {
 public:
  MetadataWriter(const Recipe& recipe, PlacedFiles& placed)
      : recipe_(recipe), placed_(placed), files_(placed.files()) {}

  Status Run() {
    FEEDFS_TRY(ChooseFields());
    GatherLines();
    for (Key& key : keys_) Survey(key);
    for (const auto& [root, lines] : parts_) {
      for (Key& key : keys_) ChooseBlank(key, lines);
      std::string text;
      for (const Line& line : lines) text += Render(line, root.size());
      FEEDFS_TRY(placed_.AddInline(root + "metadata.jsonl", placed_.FileOf(lines.front().front()), text));
    }
    return {};
  }

 private:
  using Line = std::vector<uint32_t>;  // Its samples.
  struct Key {
    Field field;
    bool is_json = true;
    bool is_list = false;  // Some sample has several values.
    std::string blank;     // What stands for no value, in this part.
  };

  Status ChooseFields() {
    if (files_.columns.empty() && recipe_.metadata == kAllColumns)
      return InvalidError(
          "--metadata has no columns to write; give --rows or --labels, or name some, as in "
          "--metadata=label");
    for (const Column& column : files_.columns) {
      if (recipe_.metadata == kAllColumns && !column.is_key) keys_.push_back({Field(files_, column)});
      if (column.name == "media" && column.is_key) media_ = &column;
      if (column.name == "item" && column.is_key) item_ = &column;
      if (column.name == "shard" || column.name == "row") place_.push_back(&column);
    }
    if (recipe_.metadata == kAllColumns) return {};
    for (const std::string_view name : Split(recipe_.metadata, ',')) {
      const std::optional<Field> field = Field::Find(files_, name);
      if (!field) {
        std::vector<std::string> names;
        for (const Field& known : Field::AllOf(files_)) names.emplace_back(known.name());
        return InvalidError("--metadata: there is no column {}; {}", Quoted(name),
                            SuggestColumns(name, names));
      }
      if (std::ranges::none_of(keys_, [&](const Key& key) { return key.field.name() == field->name(); }))
        keys_.push_back({*field});
    }
    return {};
  }

  std::string_view MediumOf(uint32_t sample) const {
    return media_ == nullptr ? "" : (*media_)[placed_.RowsOf(sample).front()];
  }

  bool IsDescribed(uint32_t sample) const {
    const RowId row = placed_.RowsOf(sample).front();
    const auto has_value = [&](const Column& column) { return !column[row].empty(); };
    return files_.files[placed_.FileOf(sample)].is_sample() &&
           (files_.columns.empty() || std::ranges::any_of(files_.columns, has_value));
  }

  std::optional<uint64_t> ItemOf(uint32_t sample) const {
    constexpr uint64_t kLongestList = 1 << 24;
    const auto item = ParseUnsigned(item_ == nullptr ? "" : (*item_)[placed_.RowsOf(sample).front()]);
    return item < kLongestList ? item : std::nullopt;
  }

  // The same for samples that are to share a line: the media of a row, unless it is shown once for each of
  // its labels.
  std::optional<Hash128> RowOf(uint32_t sample, std::string_view root) const {
    const FileId file = placed_.FileOf(sample);
    if (MediumOf(sample).empty() || files_.groups.empty() || placed_.Of(file).size() != 1)
      return std::nullopt;
    Encoder row;
    row.String(root).Varint(files_.groups[file]);
    for (const Column* column : place_) row.String((*column)[placed_.RowsOf(sample).front()]);
    for (const Key& key : keys_)
      row.String(fmt::format("{}", fmt::join(ValuesOf(key.field, {sample}), "\n")));
    return HashTo128(row.bytes());
  }

  void GatherLines() {
    const bool splits_on_top = recipe_.layout.starts_with("{split}/") && recipe_.split.empty();
    std::map<Hash128, size_t> line_of_row;
    for (uint32_t sample = 0; sample < placed_.samples(); ++sample) {
      if (!IsDescribed(sample)) continue;
      const std::string_view path = placed_.PathOf(sample);
      const std::string_view root =
          splits_on_top ? path.substr(0, path.find('/') + 1) : placed_.PartOf(sample).root;
      std::vector<Line>& lines = parts_[std::string(root)];
      const std::optional<Hash128> row = RowOf(sample, root);
      size_t number = row ? line_of_row.try_emplace(*row, lines.size()).first->second : lines.size();
      const auto has_its_place = [&](uint32_t other) {
        return MediumOf(other) == MediumOf(sample) && ItemOf(other) == ItemOf(sample);
      };
      if (number < lines.size() && std::ranges::any_of(lines[number], has_its_place)) number = lines.size();
      if (number == lines.size()) lines.emplace_back();
      is_list_[MediumOf(sample)] |= ItemOf(sample).has_value();
      lines[number].push_back(sample);
    }
  }

  // A list keeps its repeats, but not those that a table's several rows have made of it.
  std::vector<std::string> ValuesOf(const Field& field, const Line& line) const {
    const std::span<const RowId> rows = placed_.RowsOf(line.front());
    const bool is_list = field.column() != nullptr && field.column()->is_list;
    std::vector<std::string> values;
    std::string scratch;
    for (const RowId row : rows) {
      const std::optional<std::string_view> value = field.Get(row, scratch);
      const auto varies = [&](const Column& column) {
        return !column.is_list && column[row] != column[rows.front()];
      };
      if (value && (!IsIn(*value, values) || (is_list && std::ranges::none_of(files_.columns, varies))))
        values.emplace_back(*value);
    }
    return values;
  }

  static std::string AsJson(const std::string& value) {
    return value == "inf" ? "Infinity" : value == "-inf" ? "-Infinity" : value;
  }

  void Survey(Key& key) const {
    const Column* column = key.field.column();
    const bool is_class = column != nullptr && column->classes != Column::Classes::kNone;
    key.is_list = column != nullptr && column->is_list;
    key.is_json = column != nullptr
                      ? !column->is_text || is_class
                      : key.field.kind() == Field::Kind::kSize || key.field.kind() == Field::Kind::kMtime;
    const auto is_json = [&](const std::string& value) {
      if (is_class && !value.starts_with('[')) return false;
      return AsJson(value) != value ||
             (!value.starts_with('"') && !HasAnyOf(value, "\r\n") && nlohmann::json::accept(value));
    };
    for (const auto& [root, lines] : parts_) {
      for (const Line& line : lines) {
        const std::vector<std::string> values = ValuesOf(key.field, line);
        key.is_list |= values.size() > 1;
        key.is_json = key.is_json && std::ranges::all_of(values, is_json);
      }
    }
  }

  // `datasets` refuses a split in which a column has only nulls, as a test split's labels would.
  void ChooseBlank(Key& key, const std::vector<Line>& lines) const {
    const bool has_values =
        std::ranges::any_of(lines, [&](const Line& line) { return !ValuesOf(key.field, line).empty(); });
    const bool numbers_classes = std::ranges::any_of(files_.columns, [&](const Column& column) {
      return column.classes != Column::Classes::kNone && column.name + "_id" == key.field.name();
    });
    key.blank = has_values ? "null" : numbers_classes ? "-1" : key.is_json ? "null" : "\"\"";
  }

  static std::string Member(const std::string& name, const std::vector<std::string>& values, bool is_list,
                            const std::string& blank = "null") {
    const std::string only = values.empty() ? blank : values.front();
    return fmt::format("{}:{}", JsonString(name),
                       is_list ? fmt::format("[{}]", fmt::join(values, ",")) : only);
  }

  std::string Render(const Line& line, size_t root_size) const {
    std::vector<std::string> members;
    for (const auto& [medium, is_list] : is_list_) {
      std::vector<std::string> names;
      for (const uint32_t sample : line) {
        if (MediumOf(sample) != medium) continue;
        // Each keeps its place, since the row's other lists go by that.
        const uint64_t item = ItemOf(sample).value_or(0);
        names.resize(std::max(names.size(), item + 1), "null");
        names[item] = JsonString(placed_.PathOf(sample).substr(root_size));
      }
      const bool is_only = medium.empty() || (is_list_.size() == 1 && !is_list);
      members.push_back(Member(
          is_only ? "file_name" : fmt::format("{}_file_name{}", medium, is_list ? "s" : ""), names, is_list));
    }
    for (const Key& key : keys_) {
      std::vector<std::string> values = ValuesOf(key.field, line);
      for (std::string& value : values) value = key.is_json ? AsJson(value) : JsonString(value);
      const std::string name(key.field.name());
      // Readers would look for the files that it names.
      const bool is_taken = name.ends_with("file_name") || name.ends_with("file_names");
      members.push_back(Member(is_taken ? name + "_2" : name, values, key.is_list, key.blank));
    }
    return fmt::format("{{{}}}\n", fmt::join(members, ","));
  }

  const Recipe& recipe_;
  PlacedFiles& placed_;
  const FileSet& files_;
  std::vector<Key> keys_;
  const Column* media_ = nullptr;
  const Column* item_ = nullptr;
  std::vector<const Column*> place_;                // They tell the rows of one group apart.
  std::map<std::string, std::vector<Line>> parts_;  // By their roots.
  std::map<std::string_view, bool> is_list_;        // For each medium.
};

}  // namespace

Status WriteMetadata(const Recipe& recipe, PlacedFiles& placed) {
  FEEDFS_TRY(MetadataWriter(recipe, placed).Run());
  return placed.Finish();
}

}  // namespace feedfs
