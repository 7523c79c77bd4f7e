#include "views/field.h"

#include <array>

#include "base/clock.h"
#include "tables/unicode.h"

namespace feedfs {
namespace {

// In the order of Field::Kind.
constexpr std::array<std::string_view, 7> kBuiltInNames = {"path", "dir",  "name", "stem",
                                                           "ext",  "size", "mtime"};

}  // namespace

std::vector<Field> Field::AllOf(const FileSet& files) {
  std::vector<Field> fields;
  for (size_t i = 0; i < kBuiltInNames.size(); ++i)
    fields.push_back({files, static_cast<Kind>(i), kBuiltInNames[i]});
  bool has_label = false;
  for (const Column& column : files.columns) {
    fields.emplace_back(files, column);
    has_label |= FoldCase(column.name) == "label";
  }
  if (!has_label) fields.push_back({files, Kind::kTopFolder, "label"});
  return fields;
}

std::optional<Field> Field::Find(const FileSet& files, std::string_view name) {
  const std::string wanted = FoldCase(Trim(name));
  for (const Field& field : AllOf(files)) {
    if (FoldCase(field.name()) == wanted) return field;
  }
  return std::nullopt;
}

Field Field::Numbered() const {
  return column_ != nullptr && column_->classes == Column::Classes::kNamed
             ? Find(*files_, column_->name + "_id").value_or(*this)
             : *this;
}

bool Field::IsBuiltIn(std::string_view name) { return IsIn(FoldCase(name), kBuiltInNames); }

int64_t Field::GetInteger(RowId row) const {
  const FileSet::File& file = files_->files[files_->file_of_row[row]];
  return kind_ == Kind::kSize ? static_cast<int64_t>(file.size) : file.mtime_ns / kNanosPerSecond;
}

std::optional<std::string_view> Field::Get(RowId row, std::string& scratch) const {
  const std::string_view path = column_ != nullptr ? "" : files_->paths[files_->file_of_row[row]];
  const auto unless_empty = [](std::string_view text) {
    return text.empty() ? std::nullopt : std::optional(text);
  };
  switch (kind_) {
    case Kind::kPath:
      return path;
    case Kind::kDir:
      return DirOf(path);
    case Kind::kName:
      return NameOf(path);
    case Kind::kStem:
      return NameOf(WithoutExtension(path));
    case Kind::kExt:
      return scratch = ToLower(path.substr(std::min(path.size(), WithoutExtension(path).size() + 1)));
    case Kind::kSize:
    case Kind::kMtime:
      return scratch = std::to_string(GetInteger(row));
    case Kind::kTopFolder:
      return unless_empty(TopFolderOf(path));
    case Kind::kColumn:
      break;
  }
  return unless_empty((*column_)[row]);
}

}  // namespace feedfs
