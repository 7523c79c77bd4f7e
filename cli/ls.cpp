// feedfs ls
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "dataset/dataset.h"
#include "views/catalog_labels.h"

namespace feedfs {
namespace {

using Json = nlohmann::ordered_json;

class Printer {
 public:
  explicit Printer(const ListArguments& arguments) : arguments_(arguments) {}
  ~Printer() {
    if (escaped_ == 0) return;
    LogInfo(FormatCount(escaped_, "path") + " had to be escaped; --null and --json give them exactly");
  }

  // `fields` is called only for JSON. Returns whether stdout still takes output.
  template <typename Fields>
  bool Print(std::string_view path, const Fields& fields) {
    if (arguments_.json) {
      Json record = {{"path", path}};
      if (!IsUtf8(path)) record["path_hex"] = Hex(path);
      record.update(fields());
      return Write(record.dump(-1, ' ', terminal_, Json::error_handler_t::replace), '\n');
    }
    if (arguments_.null) return Write(path, '\0');
    if (!terminal_ && !Has(path, '\n')) return Write(path, '\n');
    const std::string printable = Printable(path);
    escaped_ += printable != path ? 1 : 0;
    return Write(printable, '\n');
  }

 private:
  static bool Write(std::string_view text, char end) {
    return std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::putchar(end) != EOF;
  }

  const ListArguments& arguments_;
  const bool terminal_ = isatty(STDOUT_FILENO) != 0;
  uint64_t escaped_ = 0;
};

// One value if a file's rows agree, and otherwise a list with one for each row.
Json ValueOf(const std::vector<std::string_view>& cells) {
  const auto value = [](std::string_view cell) { return cell.empty() ? Json() : Json(cell); };
  if (std::ranges::adjacent_find(cells, std::not_equal_to()) == cells.end())
    return value(cells.empty() ? "" : cells.front());
  Json list = Json::array();
  for (const std::string_view cell : cells) list.push_back(value(cell));
  return list;
}

// What a line of JSON has besides the path.
class FileFields {
 public:
  explicit FileFields(CatalogLabels labels) : labels_(std::move(labels)) {
    std::set<std::string> taken = {"path_hex", "version", "part"};
    for (const Column& column : labels_.values().columns) {
      std::string& key = keys_.emplace_back(column.name);
      for (int n = 2; !taken.insert(key).second; ++n) key = fmt::format("{}_{}", column.name, n);
    }
  }

  // For each file in turn.
  Json Next(const Entry& file, std::string_view path) {
    const uint64_t number = next_++;
    Json fields{{"size", file.size},
                {"mtime", file.mtime_ns / kNanosPerSecond},
                {"version", file.version},
                {"label", ValueOf(labels_.LabelsOf(number, file, path))},
                {"part", ValueOf({labels_.parts().Of(path)})}};
    const StoredValues& values = labels_.values();
    for (size_t i = 0; i < keys_.size(); ++i) {
      if (&values.columns[i] == labels_.label_column()) continue;
      std::vector<std::string_view> cells;
      for (RowId row = values.first_row[number]; row < values.first_row[number + 1]; ++row)
        cells.push_back(values.columns[i][row]);
      fields[keys_[i]] = ValueOf(cells);
    }
    return fields;
  }

 private:
  const CatalogLabels labels_;
  std::vector<std::string> keys_;  // Of its columns.
  uint64_t next_ = 0;
};

}  // namespace

Status RunList(const ListArguments& arguments) {
  DatasetConfig config = arguments.dataset;
  config.is_inspected = arguments.json && !arguments.left_out;
  FEEDFS_ASSIGN(Recipe recipe, RecipeOf(config));
  FEEDFS_ASSIGN(const auto dataset, Dataset::Load(std::move(recipe), config));
  const Catalog& catalog = dataset->catalog();
  if (catalog.root().files == 0 && dataset->loaded().uri.empty()) LogInfo("no file is left");
  Printer printer(arguments);
  if (!arguments.left_out) {
    FEEDFS_ASSIGN(CatalogLabels labels, arguments.json ? CatalogLabels::Of(catalog) : CatalogLabels());
    FileFields fields(std::move(labels));
    return catalog.ForEachFile(kRootEntry, catalog.root().end, [&](const Entry& file, std::string_view path) {
      return printer.Print(path, [&] { return fields.Next(file, path); });
    });
  }
  for (size_t reason = 0; reason < kLeftOutTexts.size(); ++reason) {
    FEEDFS_TRY(catalog.ForEachLeftOut(static_cast<LeftOut>(reason), [&](std::string_view path) {
      return printer.Print(path, [&] { return Json{{"reason", kLeftOutTexts[reason].key}}; });
    }));
  }
  return {};
}

}  // namespace feedfs
