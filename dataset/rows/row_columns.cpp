#include "dataset/rows/row_columns.h"

#include <map>
#include <numeric>
#include <set>

#include "base/log.h"
#include "dataset/rows/shard_path.h"
#include "tables/unicode.h"
#include "views/field.h"
#include "views/join/join.h"
#include "views/label_lists.h"
#include "views/sql/query.h"
#include "views/sql/sql_tokens.h"

namespace feedfs {
namespace {

class RowGatherer {
 public:
  explicit RowGatherer(RowSource& source) : source_(source), rows_(source.rows) {}

  Status Run() {
    std::vector<RowSource::Shard*> shards;
    uint64_t total = 0;
    for (RowSource::Shard& shard : source_.shards) {
      if (!shard.has_files()) continue;
      shards.push_back(&shard);
      shard.first_row = total;
      total += shard.index.shard.rows;
      NoteColumns(shard.index.shard);
      FEEDFS_TRY(CheckSize(total));
    }
    rows_.files.resize(total);
    for (FileId row = 0; row < total; ++row) rows_.paths.Add("");
    rows_.first_row.resize(total + 1);
    std::iota(rows_.first_row.begin(), rows_.first_row.end(), 0);
    rows_.file_of_row.assign(rows_.first_row.begin(), rows_.first_row.end() - 1);
    AddOwnColumns();
    for (RowSource::Shard* shard : shards) MoveValues(*shard);
    for (Column& column : rows_.columns) column.notation.date_order = DateOrderOf(column.values);
    FindLabels();
    std::vector<std::string_view> paths(shards.size());
    std::ranges::transform(shards, paths.begin(), &RowSource::Shard::path);
    const std::vector<std::string> splits = SplitsOfShards(source_.input->name, paths);
    for (size_t i = 0; i < shards.size(); ++i) FEEDFS_TRY(AddWhatThePathSays(*shards[i], splits[i]));
    return SpreadLabelLists(rows_);
  }

 private:
  struct Own {
    size_t number = 0;
    Shard::Column::Kind kind = Shard::Column::Kind::kJson;
  };

  Status CheckSize(uint64_t rows) const {
    if (own_.size() + rows_.columns.size() < kMaxColumns && CheckRows(rows, own_.size()).ok()) return {};
    return InvalidError(
        "{} has more rows or columns than the limits and the memory here allow; choose a part of it",
        source_.input->name);
  }

  // A file may have `label_id` twice, as its own and as that of its classes.
  static std::vector<std::string> KeysOf(const Shard& shard) {
    std::map<std::string_view, int> uses;
    std::vector<std::string> keys;
    for (const Shard::Column& column : shard.columns)
      keys.push_back(fmt::format("{} {}", uses[column.name]++, column.name));
    return keys;
  }

  void NoteColumns(const Shard& shard) {
    bulky_.insert(shard.bulky.begin(), shard.bulky.end());
    const std::vector<std::string> keys = KeysOf(shard);
    for (size_t i = 0; i < keys.size(); ++i) {
      const auto [own, is_new] = own_.try_emplace(keys[i], Own{names_.columns.size()});
      if (is_new) names_.columns.push_back({shard.columns[i].name});
      own->second.kind = std::max(own->second.kind, shard.columns[i].kind);
    }
  }

  void AddOwnColumns() {
    for (const std::string& name : ColumnNamesOf(names_)) {
      const std::string& given = names_.columns[rows_.columns.size()].name;
      if (name != given)
        LogInfo("the rows' column {} is called {} here, since that name is taken", Quoted(given),
                Quoted(name));
      rows_.columns.emplace_back(name).value_of_row.resize(rows_.rows(), Column::kNull);
    }
    for (const auto& [key, own] : own_) {
      rows_.columns[own.number].is_text = own.kind != Shard::Column::Kind::kJson;
    }
    for (const std::string& name : bulky_)
      LogInfo("the column {} is too large to be read unasked; name it in the recipe, as in --metadata={}",
              Quoted(name), ShellQuote(name));
  }

  void MoveValues(RowSource::Shard& shard) {
    const std::vector<std::string> keys = KeysOf(shard.index.shard);
    const std::vector<Shard::Column> columns = std::exchange(shard.index.shard.columns, {});
    for (size_t i = 0; i < columns.size(); ++i) {
      Column& column = rows_.columns[own_.at(keys[i]).number];
      own_names_[&shard].insert(FoldCase(column.name));
      if (columns[i].kind == Shard::Column::Kind::kClass) column.NoteClasses(columns[i].values);
      for (size_t row = 0; row < columns[i].values.size(); ++row)
        column.value_of_row[shard.first_row + row] = column.AddValue(columns[i].values[row]);
    }
  }

  void FindLabels() {
    // Where only some shards were read, the others would seem to have no value.
    std::erase_if(rows_.columns, [&](const Column& column) { return bulky_.contains(column.name); });
    const auto first = std::ranges::find_if(
        rows_.columns, [&](const Column& column) { return rows_.NumbersOf(column) != nullptr; });
    if (first == rows_.columns.end() || rows_.FindColumn("label") != nullptr) return;
    std::array<Column, 2> copies = {*first, *rows_.NumbersOf(*first)};
    if (Column* own = rows_.FindColumn("label_id")) own->name += "_2";
    rows_.columns.emplace_back(std::move(copies[0])).name = "label";
    rows_.columns.emplace_back(std::move(copies[1])).name = "label_id";
  }

  // Null if the shard has a column of its own by that name.
  Column* Added(const RowSource::Shard& shard, const std::string& name, bool is_key) {
    if (own_names_[&shard].contains(FoldCase(name))) return nullptr;
    if (Column* column = rows_.FindColumn(name)) return column;
    Column& column = rows_.columns.emplace_back(name);
    column.is_key = is_key;
    column.value_of_row.resize(rows_.rows(), Column::kNull);
    return &column;
  }

  Status AddWhatThePathSays(const RowSource::Shard& shard, const std::string& split) {
    const uint64_t count = shard.index.shard.rows;
    const auto fill = [&](Column* column, std::string_view value) {
      if (column != nullptr)
        std::fill_n(column->value_of_row.begin() + shard.first_row, count, column->AddValue(value));
    };
    fill(Added(shard, "split", true), split);
    fill(Added(shard, "shard", true), shard.path);
    if (Column* column = Added(shard, "row", true)) {
      for (uint64_t row = 0; row < count; ++row)
        column->value_of_row[shard.first_row + row] = column->AddValue(std::to_string(row));
    }
    for (const auto& [name, value] : PartitionsOf(shard.path)) {
      fill(Added(shard, Field::IsBuiltIn(name) ? name + "_2" : name, false), value);
      FEEDFS_TRY(CheckSize(rows_.rows()));
    }
    return {};
  }

  RowSource& source_;
  FileSet& rows_;
  std::map<std::string, Own> own_;
  Table names_;
  std::set<std::string> bulky_;
  std::map<const RowSource::Shard*, std::set<std::string>> own_names_;
};

// Whether it says of a row what it will say of the row's files. A column that the rows lack makes it fail.
bool IsAboutRows(const std::string& condition, bool has_final_labels) {
  return std::ranges::none_of(TokenizeSql(condition), [&](const SqlToken& token) {
    const std::string name = token.is_name() ? FoldCase(token.value) : "";
    return Field::IsBuiltIn(name) || name == "select" || Has(name, "rowid") || name == "oid" ||
           (!has_final_labels && (name == "label" || name == "label_id" || name == "has_label"));
  });
}

}  // namespace

Status GatherRows(RowSource& source) { return RowGatherer(source).Run(); }

void SkipFilteredGroups(RowSource& source, const Recipe& recipe) {
  // A table may give any column more values, and --keep overrides the filter.
  if (!recipe.tables.empty() || !recipe.keep.empty()) return;
  FileSet& rows = source.rows;
  std::vector<bool> passing(rows.rows(), true);
  const bool has_final_labels = recipe.label_from.empty() && rows.FindColumn("label") != nullptr;
  for (const std::string& condition : recipe.where) {
    if (!IsAboutRows(condition, has_final_labels)) continue;
    if (Result<std::vector<bool>> fewer = TestRows(rows, "--where", condition, passing); fewer.ok())
      passing = *std::move(fewer);
  }
  for (RowSource::Shard& shard : source.shards) {
    if (!shard.has_files()) continue;
    FileId first = shard.first_row;
    for (ShardIndex::Group& group : shard.index.groups) {
      const auto begin = passing.begin() + rows.first_row[first];
      const auto end = passing.begin() + rows.first_row[first += group.rows];
      group.is_wanted = std::find(begin, end, true) != end;
    }
  }
}

}  // namespace feedfs
