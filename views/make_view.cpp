// From a view's inputs to a catalog: the joins, the selection, and the writing.
#include <algorithm>

#include "base/compression.h"
#include "catalog/catalog_writer.h"
#include "tables/unicode.h"
#include "views/advice.h"
#include "views/annotations/place_annotations.h"
#include "views/annotations/write_metadata.h"
#include "views/join/join.h"
#include "views/label_lists.h"
#include "views/select/known_files.h"
#include "views/sql/query.h"
#include "views/store/stored_values.h"
#include "views/store/view_gaps.h"
#include "views/view.h"

namespace feedfs {
namespace {

// The view gets a copy of each. A data.yaml is not joined, and its names of classes are returned.
Result<std::optional<ClassNames>> JoinTables(const Recipe& recipe, std::vector<TableInput> inputs,
                                             FileSet& files, CatalogWriter& writer) {
  std::optional<ClassNames> class_names;
  if (inputs.empty()) return class_names;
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
    if (IsNamedAsYaml(given.uri)) {
      class_names = ClassNamesIn(table);
    } else {
      FEEDFS_TRY(JoinTable(files, names, std::move(table), given.name(), given.on));
    }
  }
  return class_names;
}

Result<Annotations> FindAnnotations(ViewInputs& view_inputs, const std::optional<ClassNames>& class_names,
                                    FileSet& files) {
  const Recipe& recipe = view_inputs.recipe;
  const bool moves = MovesAnnotations(files, recipe);
  if (!moves && !recipe.HasSteps() && view_inputs.id == 0 && !view_inputs.is_inspected) return Annotations();
  FileBytes& bytes = *view_inputs.bytes;
  FEEDFS_ASSIGN(Annotations annotations,
                Annotations::Find(files, bytes, {!moves, recipe.encoding, class_names}));
  const Column* label = files.FindColumn("label");
  if (class_names && label != nullptr && label->inherited && !annotations.yolo.images.empty())
    std::erase_if(files.columns, [&](const Column& column) { return FoldCase(column.name) == "label"; });
  if (files.FindColumn("label") != nullptr) return annotations;
  if (!annotations.yolo.images.empty()) {
    FEEDFS_TRY(annotations.yolo.AddLabels(files, bytes));
  } else if (class_names) {
    return InvalidError(
        "the source has no label files for its images, so a data.yaml labels nothing; give their folder to "
        "--labels, or take the folder above images/ as the source");
  }
  return annotations;
}

Status TakeLabelsFrom(const std::string& source, FileSet& files) {
  FEEDFS_ASSIGN(Column label, ColumnOf(files, "--label-from", source, std::vector<bool>(files.size(), true)));
  std::vector<Column> taken;
  if (const Column* named = files.FindColumn(Trim(source))) {
    if (const Column* numbers = files.NumbersOf(*named)) taken.emplace_back(*numbers).name = "label_id";
    std::tie(label.is_text, label.is_list, label.classes) =
        std::tie(named->is_text, named->is_list, named->classes);
  }
  taken.emplace_back(std::move(label)).name = "label";
  for (const Column& column : taken) files.DropColumn(column.name);
  std::ranges::move(taken, std::back_inserter(files.columns));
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
// than in the view's. `record_of` gets each file's place in the list, and `writer` their attachments.
Result<StringList> ReadObjects(const FileSet& files, const Selection& selection,
                               const std::vector<std::vector<uint32_t>>& origins,
                               std::vector<uint32_t>& record_of, CatalogWriter& writer) {
  std::vector<bool> selected(files.size());
  std::vector<bool> is_shown(files.size());  // Rather than only what was made from it.
  for (const Selection::Placed& placed : selection.files) {
    selected[placed.file] = true;
    if (placed.inline_file == 0) is_shown[placed.file] = true;
  }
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
                          .Varint(file.marks())
                          .bytes());
          if (records.size() == 1)
            records.Reserve(selection.files.size(), (record.bytes().size() + 16) * selection.files.size());
          if (is_shown[id]) status = writer.KeepAttachments(*input.catalog, file);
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
    file.SetMarks(in.Varint());
    const Selection::Placed& placed = selection.files[i];
    file.role = placed.role;
    if (placed.group != 0) file.group = placed.group;
    if (placed.inline_file != 0) {
      const auto& [version, size] = selection.inline_files[placed.inline_file - 1];
      file = {.size = size,
              .mtime_ns = file.mtime_ns,
              .version = version,
              .origin = file.origin,
              .key = file.key,
              .role = file.role,
              .is_inline = true};
    }
    FEEDFS_TRY(writer.AddFile(selection.paths[placed.path], file));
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

std::string EncodeSourcePaths(const FileSet& files, const Selection& selection) {
  StringList paths;
  for (const Selection::Placed& placed : selection.files) paths.Add(files.paths[placed.file]);
  Encoder out;
  paths.EncodeTo(out);
  return out.Take();
}

}  // namespace

Status MakeView(ViewInputs view_inputs, const Fd& file) {
  const Recipe& recipe = view_inputs.recipe;
  FEEDFS_TRY(recipe.Check());
  FEEDFS_ASSIGN(const std::vector<uint64_t> split_depths, SplitDepthsOf(view_inputs.inputs));
  FEEDFS_ASSIGN(FileSet files, FileSet::Load(std::move(view_inputs.inputs)));
  FEEDFS_ASSIGN(const auto writer, CatalogWriter::Create(file));
  FEEDFS_TRY(MarkKept(files, recipe, view_inputs.previous != nullptr));
  FEEDFS_ASSIGN(const auto class_names, JoinTables(recipe, std::move(view_inputs.tables), files, *writer));
  FEEDFS_ASSIGN(Annotations annotations, FindAnnotations(view_inputs, class_names, files));
  view_inputs.bytes.reset();
  FEEDFS_TRY(SpreadLabelLists(files));
  if (view_inputs.scores) FEEDFS_TRY(AddReportedScores(files, recipe, *view_inputs.scores));
  if (!recipe.label_from.empty()) FEEDFS_TRY(TakeLabelsFrom(recipe.label_from, files));
  SelectionInputs aids{.embeddings = std::move(view_inputs.embeddings)};
  FEEDFS_ASSIGN(aids.excluded, FindExcluded(files, view_inputs.excluded));
  FEEDFS_TRY(CheckStacking(files, recipe));
  FEEDFS_ASSIGN(Selection selection,
                Select(files, recipe, split_depths, std::move(aids), view_inputs.previous));
  AdviseOnLabels(selection.labels);
  const PlacedFiles::Store store = std::bind_front(&CatalogWriter::AddInlineBytes, writer.get());
  if (selection.has_only_samples && !std::ranges::all_of(files.files, &FileSet::File::is_sample)) {
    PlacedFiles placed(files, recipe, selection, store);
    FEEDFS_TRY(PlaceAnnotations(std::exchange(annotations, {}), placed));
  }
  if (!recipe.metadata.empty()) {
    PlacedFiles placed(files, recipe, selection, store);
    FEEDFS_TRY(WriteMetadata(recipe, placed));
  }

  CatalogInfo info{.source = view_inputs.name, .listed_at = WallNow()};
  for (const Input& input : files.inputs)
    info.listed_at = std::min(info.listed_at, input.catalog->info().listed_at);
  FEEDFS_TRY(WriteFiles(files, selection, MergeOrigins(files.inputs, info.origins), *writer));
  FEEDFS_TRY(WriteLeftOut(files, selection, *writer));
  if (!files.columns.empty()) {
    FEEDFS_TRY(writer->Attach(kValuesAttachment,
                              StoredValues::Encode(files.columns, selection.rows, selection.first_row)));
  }
  FEEDFS_TRY(writer->Attach(ViewGaps::kAttachment, ViewGaps::Encode(files, selection)));
  if (view_inputs.is_inspected) FEEDFS_TRY(writer->Attach(kSourcePaths, EncodeSourcePaths(files, selection)));
  const ViewDescription description{
      recipe,
      view_inputs.id,
      view_inputs.created_at,
      std::ranges::max(split_depths) + (recipe.split.empty() ? 0 : 1),
      selection.labels,
      view_inputs.id == 0 && !view_inputs.is_inspected ? LabelProfile() : LabelProfile::Of(files, selection),
      view_inputs.old_versions};
  FEEDFS_TRY(writer->Attach(ViewDescription::kAttachment, description.Encode()));
  return writer->Finish(std::move(info));
}

}  // namespace feedfs
