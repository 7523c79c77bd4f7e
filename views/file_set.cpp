#include "views/file_set.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/clock.h"
#include "base/coding.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/units.h"
#include "tables/unicode.h"
#include "views/store/stored_values.h"

namespace feedfs {
namespace {

constexpr uint64_t kNoOriginal = UINT64_MAX;
constexpr RowId kNoRow = UINT32_MAX;

// A catalog's values are by the number of the file, counting from its very first.
Result<uint64_t> FilesBefore(const Input& input) {
  uint64_t count = 0;
  FEEDFS_TRY(input.catalog->ForEachFile(kRootEntry, input.top.id, [&](const Entry&, std::string_view) {
    ++count;
    return true;
  }));
  return count;
}

// For each file of `input`, the number of the file that has its values: itself, or in the `view` that was
// expanded, its archive. Sets the groups of those that come from there.
Result<std::vector<uint64_t>> FindOriginals(const Input& input, const Input& view, FileId first,
                                            FileSet& set) {
  FEEDFS_ASSIGN(uint64_t number, FilesBefore(view));
  std::vector<uint64_t> originals(set.size() - first);
  std::iota(originals.begin(), originals.end(), number);
  if (&view == &input) return originals;
  const auto place_of = [](const Entry& file, std::string_view path, std::string_view member) {
    return HashTo128(
        Encoder().Varint(file.origin).String(file.key.empty() ? path : file.key).Raw(member).bytes());
  };
  std::map<Hash128, std::pair<uint64_t, uint64_t>> numbers_and_groups;
  FEEDFS_TRY(
      view.catalog->ForEachFile(view.top.id, view.top.end, [&](const Entry& file, std::string_view path) {
        numbers_and_groups.try_emplace(place_of(file, path, file.member), number++, file.group);
        return true;
      }));
  set.groups.resize(set.size());
  FileId id = first;
  FEEDFS_TRY(
      input.catalog->ForEachFile(input.top.id, input.top.end, [&](const Entry& file, std::string_view path) {
        auto found = numbers_and_groups.find(place_of(file, path, file.member));
        if (found == numbers_and_groups.end()) found = numbers_and_groups.find(place_of(file, path, ""));
        std::tie(originals[id - first], set.groups[id]) =
            found == numbers_and_groups.end() ? std::pair(kNoOriginal, uint64_t{0}) : found->second;
        ++id;
        return true;
      }));
  return originals;
}

// Gives the files from `first` on the rows that their view stored.
Status Inherit(const StoredValues& stored, const Input& input, const Input& view, FileId first,
               FileSet& set) {
  FEEDFS_ASSIGN(const std::vector<uint64_t> originals, FindOriginals(input, view, first, set));
  const RowId rows_before = set.rows();
  std::vector<RowId> stored_rows;
  for (FileId file = first; file < set.size(); ++file) {
    const uint64_t number = originals[file - first];
    if (number == kNoOriginal || stored.columns.empty()) {
      stored_rows.push_back(kNoRow);
    } else {
      for (RowId row = stored.first_row[number]; row < stored.first_row[number + 1]; ++row)
        stored_rows.push_back(row);
    }
    set.file_of_row.resize(rows_before + stored_rows.size(), file);
    FEEDFS_TRY(CheckRows(set.rows(), stored.columns.size()));
  }
  for (const Column& theirs : stored.columns) {
    Column* ours = set.FindColumn(theirs.name);
    if (ours == nullptr) (ours = &set.columns.emplace_back(theirs.name))->notation = theirs.notation;
    ours->inherited = true;
    ours->is_key |= theirs.is_key;
    ours->is_text |= theirs.is_text;
    ours->is_list |= theirs.is_list;
    ours->classes = std::max(ours->classes, theirs.classes);
    ours->notation.Merge(theirs.notation);
    ours->value_of_row.resize(rows_before, Column::kNull);
    for (const RowId row : stored_rows)
      ours->value_of_row.push_back(row == kNoRow ? Column::kNull : ours->AddValue(theirs[row]));
  }
  return {};
}

// Returns whether the input has a column of labels.
Result<bool> AddInput(uint32_t number, FileSet& set) {
  const Input& input = set.inputs[number];
  const FileId first = set.size();
  FEEDFS_ASSIGN(const std::string top, input.catalog->PathOf(input.top));
  const size_t cut =
      input.top.is_folder ? top.size() + (top.empty() ? 0 : 1) : top.size() - input.top.name.size();
  std::string placed = input.folder;
  FEEDFS_TRY(
      input.catalog->ForEachFile(input.top.id, input.top.end, [&](const Entry& file, std::string_view path) {
        set.paths.Add(placed.replace(input.folder.size(), std::string::npos, path.substr(cut)));
        set.files.push_back(
            {file.id, file.size, file.mtime_ns, number, static_cast<uint32_t>(file.rank), file.role});
        if (file.group != 0) {
          set.groups.resize(set.size());
          set.groups.back() = file.group;
        }
        return true;
      }));
  FEEDFS_ASSIGN(const std::string_view own_values, input.catalog->Attachment(kValuesAttachment));
  const Input& view = input.unexpanded && own_values.empty() ? *input.unexpanded : input;
  FEEDFS_ASSIGN(const StoredValues stored, StoredValues::Of(*view.catalog));
  if (stored.columns.empty() && &view == &input) {
    for (FileId file = first; file < set.size(); ++file) set.file_of_row.push_back(file);
  } else {
    FEEDFS_TRY(Inherit(stored, input, view, first, set));
  }
  return std::ranges::any_of(stored.columns,
                             [](const Column& column) { return FoldCase(column.name) == "label"; });
}

void IndexRows(FileSet& set) {
  set.first_row.assign(set.size() + 1, set.rows());
  for (RowId row = set.rows(); row-- > 0;) set.first_row[set.file_of_row[row]] = row;
}

}  // namespace

Column Column::WithoutValues() const {
  Column empty(name);
  std::tie(empty.is_key, empty.is_text, empty.is_list, empty.classes, empty.notation) =
      std::tie(is_key, is_text, is_list, classes, notation);
  return empty;
}

void Column::NoteClasses(const StringList& names) {
  classes = std::max(classes, Classes::kNamed);
  for (size_t i = 0; i < names.size() && classes == Classes::kNamed; ++i) {
    if (ParseNumber(names[i])) classes = Classes::kSomeNamedAsNumbers;
  }
}

Result<FileSet> FileSet::Load(std::vector<Input> inputs) {
  FileSet set{.inputs = std::move(inputs)};
  uint64_t total = 0;
  for (const Input& input : set.inputs) total += input.top.is_folder ? input.top.files : 1;
  if (total > kMaxRows) {
    return InvalidError("a recipe takes at most {}; choose a part of the source",
                        FormatCount(kMaxRows, "file"));
  }
  constexpr size_t kUsualPath = 48;
  set.paths.Reserve(total, total * kUsualPath);
  set.files.reserve(total);
  set.file_of_row.reserve(total);
  std::vector<bool> labelled;
  for (uint32_t number = 0; number < set.inputs.size(); ++number) {
    FEEDFS_ASSIGN(const bool has_labels, AddInput(number, set));
    labelled.push_back(has_labels);
  }
  if (!set.groups.empty()) set.groups.resize(set.size());
  IndexRows(set);
  for (Column& column : set.columns) column.value_of_row.resize(set.rows(), Column::kNull);
  Column* label = set.FindColumn("label");
  for (RowId row = 0; label != nullptr && row < set.rows(); ++row) {
    const FileId file = set.file_of_row[row];
    if (!labelled[set.files[file].input] && set.files[file].is_sample())
      label->value_of_row[row] = label->AddValue(TopFolderOf(set.paths[file]));
  }
  return set;
}

Column* FileSet::FindColumn(std::string_view name) {
  const std::string wanted = FoldCase(name);
  const auto found =
      std::ranges::find(columns, wanted, [](const Column& column) { return FoldCase(column.name); });
  return found == columns.end() ? nullptr : &*found;
}

void FileSet::DropColumn(std::string_view name) {
  const Column* column = FindColumn(name);
  if (column == nullptr) return;
  const Column* numbers = NumbersOf(*column);
  const std::array<std::string, 2> names = {column->name, numbers != nullptr ? numbers->name : column->name};
  std::erase_if(columns, [&](const Column& other) { return IsIn(other.name, names); });
}

void FileSet::RepeatRows(const std::vector<RowId>& old_rows) {
  if (old_rows.size() == rows()) return;
  const auto gather = [&](std::vector<uint32_t>& by_row) {
    std::vector<uint32_t> gathered(old_rows.size());
    std::ranges::transform(old_rows, gathered.begin(), [&](RowId row) { return by_row[row]; });
    by_row = std::move(gathered);
  };
  for (Column& column : columns) gather(column.value_of_row);
  for (Column& column : shared_keys) gather(column.value_of_row);
  gather(file_of_row);
  IndexRows(*this);
}

std::string FileSet::Describe(FileId file) const {
  return fmt::format("'{}'{}", paths[file], inputs.size() > 1 ? " of " + inputs[files[file].input].name : "");
}

Result<bool> FileSet::AreOneObject(FileId a, FileId b) const {
  if (a == b) return true;
  std::vector<std::string> identities;
  for (const FileId file : {a, b}) {
    const Input& input = inputs[files[file].input];
    FEEDFS_ASSIGN(const Entry entry, input.catalog->Get(files[file].entry));
    FEEDFS_ASSIGN(const ObjectRef object, input.catalog->ObjectOf(entry));
    identities.push_back(Encoder()
                             .String(input.origins[entry.origin].address.store)
                             .String(object.key)
                             .String(WithoutCommit(object.version))
                             .String(entry.member)
                             .Take());
  }
  return identities[0] == identities[1];
}

Status CheckRows(uint64_t rows, size_t columns) {
  // For sorting and placing a row, and for each of its cells with the copy that is stored.
  const uint64_t most = std::min(kMaxRows, UsableMemory() / (64 + 8 * columns));
  if (rows <= most) return {};
  return InvalidError(
      "it would make more than the limit of {}{}; a file gets a row for each combination of its rows in "
      "the tables, so drop repeated keys",
      FormatCount(most, "row"), most < kMaxRows ? " for the memory here" : "");
}

}  // namespace feedfs
