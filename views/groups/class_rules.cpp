#include "views/groups/class_rules.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "tables/unicode.h"
#include "views/field.h"

namespace feedfs {
namespace {

using Uneven = ClassFolders::Uneven;

// "'a', 'b' and 3 more".
std::string NameSome(const std::vector<std::string>& names) {
  constexpr size_t kNamed = 10;
  std::vector<std::string> quoted;
  for (size_t i = 0; i < std::min(kNamed, names.size()); ++i) quoted.push_back(Quoted(names[i]));
  return fmt::format("{}{}", fmt::join(quoted, ", "),
                     names.size() > kNamed ? " and " + FormatCount(names.size() - kNamed) + " more" : "");
}

std::vector<std::string> NamesOf(const std::vector<Uneven>& classes) {
  std::set<std::string> names;
  for (const Uneven& one : classes) names.insert(one.name);
  return {names.begin(), names.end()};
}

bool IsColumnOfParts(std::string_view name) {
  for (std::string word; !(word = ToLower(TakeWord(name))).empty();) {
    for (const char* known :
         {"fold", "split", "part", "partition", "set", "subset", "phase", "stage", "usage", "kfold"}) {
      if (word == known || !PartName::Of(word).part.empty()) return true;
    }
  }
  return false;
}

// The column whose values class folders are named after, if the recipe shows one. In {fold}/{breed}/{name},
// that is the breed.
std::optional<Field> FieldOfClasses(const FileSet& files, const Recipe& recipe) {
  const Field label = *Field::Find(files, "label");
  if (!recipe.layout.empty()) {
    const std::vector<Template::Piece> pieces = *Template::Parse("", recipe.layout);
    for (size_t i = 0; i + 3 < pieces.size(); ++i) {
      if (!pieces[i].in_braces || !IsColumnOfParts(pieces[i].text) || !pieces[i + 2].in_braces) continue;
      if (std::optional<Field> field = Field::Find(files, pieces[i + 2].text);
          field && field->column() != nullptr)
        return field;
    }
  }
  const bool in_layout = Has(ToLower(recipe.layout), "{label}");
  return label.column() != nullptr || in_layout ? std::optional(label) : std::nullopt;
}

// Whether `view` lacked and had each class in the same places.
bool WasSoBefore(const Catalog& view, const std::vector<Uneven>& classes) {
  const auto was_there = [&](const std::string& path) { return view.Resolve(path).ok(); };
  return std::ranges::all_of(classes, [&](const Uneven& one) {
    return std::ranges::any_of(one.present, was_there) && std::ranges::none_of(one.absent, was_there);
  });
}

}  // namespace

ClassRules::ClassRules(const FileSet& files, const Recipe& recipe, Template& layout,
                       std::vector<std::string> split, Choice& choice)
    : files_(files),
      recipe_(recipe),
      choice_(choice),
      folders_(files.rows(), std::move(split), !recipe.layout.empty(),
               Field::Find(files, "label")->column() != nullptr) {
  const std::optional<Field> label = FieldOfClasses(files, recipe);
  const FileKind main_kind = choice.groups.main_kind;
  std::string path;
  std::string scratch;
  for (RowId row = 0; row < files.rows(); ++row) {
    const FileId file = files.file_of_row[row];
    if (!files.files[file].is_sample() || !layout.RenderPath(row, path)) continue;
    const bool counts = choice.groups.lead[file] == file && main_kind != kChunkKind &&
                        KindOfFile(files.paths[file]) == main_kind;
    const uint64_t sample = choice.wanted[file] ? choice.keys[file].low : recipe.group.empty() ? file + 1 : 0;
    folders_.Note(row, path, {counts, sample, label ? label->Get(row, scratch).value_or("") : ""});
  }
  folders_.Analyse();
}

std::vector<uint32_t> ClassRules::CellsToKeep() const {
  std::vector<uint32_t> cells(files_.rows(), ClassFolders::kNone);
  const bool balanced = recipe_.IsBalanced();
  for (RowId row = 0; row < files_.rows(); ++row) {
    const uint32_t cell = IsKept(row) ? CellOf(row) : ClassFolders::kNone;
    if (cell != ClassFolders::kNone && folders_.Matters(cell, balanced)) cells[row] = cell;
  }
  return cells;
}

std::vector<bool> ClassRules::FilledCells() const {
  std::vector<bool> filled(folders_.cells());
  for (RowId row = 0; row < files_.rows(); ++row) {
    if (IsKept(row) && CellOf(row) != ClassFolders::kNone) filled[CellOf(row)] = true;
  }
  return filled;
}

void ClassRules::DropUneven() {
  const std::vector<Uneven> uneven = folders_.FindUneven(FilledCells());
  if (uneven.empty()) return;
  std::set<uint32_t> dropped;
  for (const Uneven& one : uneven) dropped.insert(one.id);
  std::vector<bool> stays(files_.size());
  for (RowId row = 0; row < files_.rows(); ++row) {
    if (IsKept(row) && !dropped.contains(folders_.ClassOf(row))) stays[files_.file_of_row[row]] = true;
    if (dropped.contains(folders_.ClassOf(row))) choice_.passing[row] = false;
  }
  // An annotation goes with its picture, wherever it lies.
  for (FileId file = 0; file < files_.size(); ++file)
    choice_.wanted[file] = stays[file] && stays[choice_.groups.lead[file]];
  for (RowId row = 0; row < files_.rows(); ++row) choice_.passing[row] = IsKept(row);
  LogInfo("dropped from every part, since some part lacks them: " + NameSome(NamesOf(uneven)));
}

Status ClassRules::Enforce(const Catalog* previous) {
  if (recipe_.uneven_classes == Recipe::UnevenClasses::kDrop) DropUneven();
  const std::vector<bool> filled = FilledCells();
  const std::vector<Uneven> uneven = folders_.FindUneven(filled);
  if (!uneven.empty() && recipe_.uneven_classes != Recipe::UnevenClasses::kKeep) {
    const std::string cause = fmt::format(
        "not every part has the class {}: there would be no {}, so loaders would number the classes "
        "differently in each part",
        NameSome(NamesOf(uneven)), Quoted(uneven.front().absent.front()));
    if (previous == nullptr || !recipe_.is_migrated || !WasSoBefore(*previous, uneven)) {
      return InvalidError(cause +
                          "; give --uneven-classes=drop to leave such classes out of every part, or "
                          "--uneven-classes=keep if these folders are no classes, or to go on anyway");
    }
    LogWarning(cause + "; the view was so before, and 'view refresh --uneven-classes=drop' mends it");
  }
  if (const std::vector<std::string> emptied = folders_.FindEmptied(filled);
      !emptied.empty() && recipe_.uneven_classes != Recipe::UnevenClasses::kDrop) {
    LogInfo("left empty, and so not shown: {}; ImageFolder will number the remaining classes differently",
            NameSome(emptied));
  }
  return {};
}

}  // namespace feedfs
