#include "views/join/shared_keys.h"

#include <algorithm>

#include "tables/unicode.h"

namespace feedfs {

Status CheckSharedKeys(const FileSet& files, const Recipe& recipe, const ClassRules::Choice& choice) {
  // A group that is taken from the table is the same for both files whatever they are.
  const Recipe group_alone{.group = recipe.group};
  const bool by_key = std::ranges::none_of(files.columns, [&](const Column& column) {
    return !column.inherited && group_alone.Mentions(column.name);
  });
  for (const Column& keys : files.shared_keys) {
    std::vector<FileId> first_file(keys.values.size(), kNoFileId);
    for (RowId row = 0; row < files.rows(); ++row) {
      if (!choice.passing[row] || keys.value_of_row[row] == Column::kNull) continue;
      const FileId file = files.file_of_row[row];
      FileId& first = first_file[keys.value_of_row[row]];
      if (first == kNoFileId) first = file;
      const bool inherited =
          !files.groups.empty() && files.groups[file] != 0 && files.groups[file] == files.groups[first];
      if (inherited || choice.groups.lead[first] == choice.groups.lead[file] ||
          (by_key && choice.keys[first] == choice.keys[file]))
        continue;
      return InvalidError(
          "cannot join {}: the key {} matches both {} and {}; choose one folder as the source or with "
          "--where, or put paths in the table; if they are one sample, give --group '{{stem}}'",
          keys.name, Quoted(keys[row]), files.Describe(first), files.Describe(file));
    }
  }
  return {};
}

}  // namespace feedfs
