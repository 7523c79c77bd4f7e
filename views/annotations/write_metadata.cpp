#include "views/annotations/write_metadata.h"

#include <map>
#include <nlohmann/json.hpp>

#include "tables/unicode.h"

namespace feedfs {
namespace {

std::string JsonString(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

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
  };

  Status ChooseFields() {
    if (files_.columns.empty() && recipe_.metadata == kAllColumns)
      return InvalidError(
          "--metadata has no columns to write; give --rows or --labels, or name some, as in "
          "--metadata=label");
    for (const Column& column : files_.columns) {
      if (recipe_.metadata == kAllColumns && !column.is_key) keys_.push_back({Field(files_, column)});
      if (column.name == "media" && column.is_key) media_ = &column;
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

  void GatherLines() {
    const bool splits_on_top = recipe_.layout.starts_with("{split}/") && recipe_.split.empty();
    std::map<std::pair<std::string_view, uint64_t>, size_t> line_of_row;
    for (uint32_t sample = 0; sample < placed_.samples(); ++sample) {
      if (!IsDescribed(sample)) continue;
      const std::string_view path = placed_.PathOf(sample);
      const std::string_view root =
          splits_on_top ? path.substr(0, path.find('/') + 1) : placed_.PartOf(sample).root;
      std::vector<Line>& lines = parts_[std::string(root)];
      const FileId file = placed_.FileOf(sample);
      // A file that is shown once for each of its labels has as many lines.
      const bool is_of_row =
          !MediumOf(sample).empty() && !files_.groups.empty() && placed_.Of(file).size() == 1;
      const size_t number =
          is_of_row ? line_of_row.try_emplace({root, files_.groups[file]}, lines.size()).first->second
                    : lines.size();
      if (number == lines.size()) lines.emplace_back();
      const auto is_alike = [&](uint32_t other) { return MediumOf(other) == MediumOf(sample); };
      has_many_[MediumOf(sample)] |= std::ranges::any_of(lines[number], is_alike);
      lines[number].push_back(sample);
    }
  }

  std::vector<std::string> ValuesOf(const Field& field, const Line& line) const {
    std::vector<std::string> values;
    std::string scratch;
    for (const RowId row : placed_.RowsOf(line.front())) {
      const std::optional<std::string_view> value = field.Get(row, scratch);
      if (value && !IsIn(*value, values)) values.emplace_back(*value);
    }
    return values;
  }

  void Survey(Key& key) const {
    const Column* column = key.field.column();
    key.is_json = column != nullptr
                      ? !column->is_text
                      : key.field.kind() == Field::Kind::kSize || key.field.kind() == Field::Kind::kMtime;
    for (const auto& [root, lines] : parts_) {
      for (const Line& line : lines) {
        const std::vector<std::string> values = ValuesOf(key.field, line);
        key.is_list |= values.size() > 1;
        key.is_json =
            key.is_json && std::ranges::all_of(values, [](const std::string& value) {
              return !value.starts_with('"') && !HasAnyOf(value, "\r\n") && nlohmann::json::accept(value);
            });
      }
    }
  }

  static std::string Member(const std::string& name, const std::vector<std::string>& values, bool is_list) {
    return fmt::format("{}:{}", JsonString(name),
                       is_list          ? fmt::format("[{}]", fmt::join(values, ","))
                       : values.empty() ? "null"
                                        : values.front());
  }

  std::string Render(const Line& line, size_t root_size) const {
    std::vector<std::string> members;
    for (const auto& [medium, is_list] : has_many_) {
      std::vector<std::string> names;
      for (const uint32_t sample : line) {
        if (MediumOf(sample) == medium) names.push_back(JsonString(placed_.PathOf(sample).substr(root_size)));
      }
      const bool is_only = medium.empty() || (has_many_.size() == 1 && !is_list);
      members.push_back(Member(
          is_only ? "file_name" : fmt::format("{}_file_name{}", medium, is_list ? "s" : ""), names, is_list));
    }
    for (const Key& key : keys_) {
      std::vector<std::string> values = ValuesOf(key.field, line);
      if (!key.is_json) std::ranges::transform(values, values.begin(), JsonString);
      const std::string name(key.field.name());
      // Readers would look for the files that it names.
      const bool is_taken = name.ends_with("file_name") || name.ends_with("file_names");
      members.push_back(Member(is_taken ? name + "_2" : name, values, key.is_list));
    }
    return fmt::format("{{{}}}\n", fmt::join(members, ","));
  }

  const Recipe& recipe_;
  PlacedFiles& placed_;
  const FileSet& files_;
  std::vector<Key> keys_;
  const Column* media_ = nullptr;
  std::map<std::string, std::vector<Line>> parts_;  // By their roots.
  std::map<std::string_view, bool> has_many_;  // For each medium, whether some line has several files of it.
};

}  // namespace

Status WriteMetadata(const Recipe& recipe, PlacedFiles& placed) {
  FEEDFS_TRY(MetadataWriter(recipe, placed).Run());
  return placed.Finish();
}

}  // namespace feedfs
