// From a view's inputs to a catalog: the joins, the selection, and the writing.
#include <algorithm>

#include "base/compression.h"
#include "catalog/catalog_writer.h"
#include "tables/unicode.h"
#include "views/advice.h"
#include "views/join/join.h"
#include "views/select/known_files.h"
#include "views/sql/query.h"
#include "views/store/stored_values.h"
#include "views/view.h"

namespace feedfs {
namespace {

// The view gets a copy of each.
Status JoinTables(const Recipe& recipe, std::vector<TableInput> inputs, FileSet& files,
                  CatalogWriter& writer) {
  if (inputs.empty()) return {};
  const FileNames names(files);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Recipe::Table& given = recipe.tables[i];
    const auto is_column = [&](std::string_view cell) {
      return FoldCase(cell) == "label" ||
             (!ParseNumber(cell) && (Recipe{.group = given.on}.Mentions(cell) || recipe.Mentions(cell)));
    };
    if (const std::string* text = std::get_if<std::string>(&inputs[i])) {
      FEEDFS_ASSIGN(inputs[i], ParseTable(*text, {given.name(),
                                                  [&](std::string_view cell) { return names.NamingOf(cell); },
                                                  is_column}));
    }
    auto& table = std::get<Table>(inputs[i]);
    FEEDFS_TRY(writer.Attach(TableAttachment(i), Compress(table.Encode())));
    FEEDFS_TRY(JoinTable(files, names, std::move(table), given.name(), given.on));
  }
  return {};
}

Status TakeLabelsFrom(const std::string& source, FileSet& files) {
  FEEDFS_ASSIGN(Column label, ColumnOf(files, "--label-from", source, std::vector<bool>(files.size(), true)));
  label.name = "label";
  Column* old = files.FindColumn("label");
  if (old != nullptr) {
    *old = std::move(label);
  } else {
    files.columns.push_back(std::move(label));
  }
  return SpreadLabelLists(files);
}

Result<std::vector<uint64_t>> SplitDepthsOf(const std::vector<Input>& inputs) {
  std::vector<uint64_t> depths;
  for (const Input& input : inputs) {
    const Result<ViewDescription> view = ViewDescription::Of(*input.catalog);
    depths.push_back(view.ok() ? view->split_depth : 0);
    if (!view.ok() && view.status().code() != Code::kNotFound) return view.status();
  }
  return depths;
}

// Adds the inputs' origins to `origins`, each once, and returns their new numbers by input.
std::vector<std::vector<uint32_t>> MergeOrigins(const std::vector<Input>& inputs,
                                                std::vector<Origin>& origins) {
  std::vector<std::vector<uint32_t>> numbers(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const Origin& origin : inputs[i].origins) {
      numbers[i].push_back(std::ranges::find(origins, origin) - origins.begin());
      if (numbers[i].back() == origins.size()) origins.push_back(origin);
    }
  }
  return numbers;
}

// The object of each selected file, encoded. The inputs are read in their own order, which is much quicker
// than in the view's. `record_of` gets each file's place in the list, and `writer` the seek points.
Result<StringList> ReadObjects(const FileSet& files, const Selection& selection,
                               const std::vector<std::vector<uint32_t>>& origins,
                               std::vector<uint32_t>& record_of, CatalogWriter& writer) {
  std::vector<bool> selected(files.size());
  for (const Selection::Placed& placed : selection.files) selected[placed.file] = true;
  StringList records;
  Encoder record;
  Status status;
  record_of.reserve(files.size());
  for (uint32_t number = 0; number < files.inputs.size(); ++number) {
    const Input& input = files.inputs[number];
    FEEDFS_TRY(input.catalog->ForEachFile(
        input.top.id, input.top.end, [&](const Entry& file, std::string_view path) {
          const FileId id = record_of.size();
          record_of.push_back(records.size());
          if (!selected[id]) return true;
          record.Clear();
          record.Varint(file.size)
              .Fixed64(file.mtime_ns)
              .String(file.version)
              .Varint(origins[number][file.origin]);
          records.Add(record.String(file.key.empty() ? path : file.key)
                          .Varint(file.group)
                          .Varint(files.files[id].rank)
                          .String(file.member)
                          .Varint(file.content)
                          .bytes());
          if (records.size() == 1)
            records.Reserve(selection.files.size(), (record.bytes().size() + 16) * selection.files.size());
          if (!file.member.empty()) status = writer.KeepSeekPoints(*input.catalog, file);
          return status.ok();
        }));
    FEEDFS_TRY(status);
  }
  return records;
}

Status WriteFiles(const FileSet& files, const Selection& selection,
                  const std::vector<std::vector<uint32_t>>& origins, CatalogWriter& writer) {
  std::vector<uint32_t> record_of;
  FEEDFS_ASSIGN(const StringList records, ReadObjects(files, selection, origins, record_of, writer));
  writer.Reserve(2 * selection.files.size());
  std::vector<uint32_t> order(selection.files.size());
  std::ranges::transform(selection.files, order.begin(),
                         [&](const auto& placed) { return record_of[placed.file]; });
  for (size_t i = 0; i < order.size(); ++i) {
    records.LookAhead(i, order.size(), [&](size_t ahead) { return order[ahead]; });
    Decoder in(records[order[i]]);
    Entry file{.size = in.Varint(),
               .mtime_ns = static_cast<int64_t>(in.Fixed64()),
               .version = in.String(),
               .origin = static_cast<uint32_t>(in.Varint()),
               .key = in.String(),
               .group = in.Varint(),
               .rank = in.Varint(),
               .member = in.String(),
               .content = in.Varint()};
    if (selection.files[i].group != 0) file.group = selection.files[i].group;
    FEEDFS_TRY(writer.AddFile(selection.paths[selection.files[i].path], file));
  }
  return {};
}

Status WriteLeftOut(const FileSet& files, const Selection& selection, CatalogWriter& writer) {
  for (const Input& input : files.inputs) {
    FEEDFS_ASSIGN(const std::string top, input.catalog->PathOf(input.top));
    FEEDFS_TRY(writer.KeepLeftOut(*input.catalog, top.empty() ? "" : top + "/", input.folder));
  }
  for (const FileId file : selection.lacking)
    FEEDFS_TRY(writer.AddLeftOut(LeftOut::kNoValue, files.paths[file]));
  return {};
}

}  // namespace

Status MakeView(ViewInputs view_inputs, const Fd& file) {
  const Recipe& recipe = view_inputs.recipe;
  FEEDFS_TRY(recipe.Check());
  FEEDFS_ASSIGN(const std::vector<uint64_t> split_depths, SplitDepthsOf(view_inputs.inputs));
  FEEDFS_ASSIGN(FileSet files, FileSet::Load(std::move(view_inputs.inputs)));
  FEEDFS_ASSIGN(const auto writer, CatalogWriter::Create(file));
  FEEDFS_TRY(JoinTables(recipe, std::move(view_inputs.tables), files, *writer));
  FEEDFS_TRY(SpreadLabelLists(files));
  if (view_inputs.scores) FEEDFS_TRY(AddReportedScores(files, recipe, *view_inputs.scores));
  if (!recipe.label_from.empty()) FEEDFS_TRY(TakeLabelsFrom(recipe.label_from, files));
  SelectionInputs aids{.embeddings = std::move(view_inputs.embeddings)};
  FEEDFS_ASSIGN(aids.excluded, FindExcluded(files, view_inputs.excluded));
  FEEDFS_TRY(CheckStacking(files, recipe));
  FEEDFS_ASSIGN(const Selection selection,
                Select(files, recipe, split_depths, std::move(aids), view_inputs.previous));
  AdviseOnLabels(selection.labels);

  CatalogInfo info{.source = view_inputs.name, .listed_at = WallNow()};
  for (const Input& input : files.inputs)
    info.listed_at = std::min(info.listed_at, input.catalog->info().listed_at);
  FEEDFS_TRY(WriteFiles(files, selection, MergeOrigins(files.inputs, info.origins), *writer));
  FEEDFS_TRY(WriteLeftOut(files, selection, *writer));
  if (!files.columns.empty()) {
    FEEDFS_TRY(writer->Attach(kValuesAttachment,
                              StoredValues::Encode(files.columns, selection.rows, selection.first_row)));
  }
  const ViewDescription description{
      recipe,
      view_inputs.id,
      view_inputs.created_at,
      std::ranges::max(split_depths) + (recipe.split.empty() ? 0 : 1),
      selection.labels,
      view_inputs.id == 0 ? LabelProfile() : LabelProfile::Of(files, selection)};
  FEEDFS_TRY(writer->Attach(ViewDescription::kAttachment, description.Encode()));
  return writer->Finish(std::move(info));
}

}  // namespace feedfs
