// Runs the steps of a recipe that follow the joins: filter, group, summary, layout and split, and the rule
// that sibling parts have the same classes.
//
// The filter is put to each row, and a file stays if any of its rows does. It goes to each path that those
// rows give, and takes along all of its rows that give that path. So with the default layout a file keeps all
// of its labels, and under dog/ it is only a dog.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "views/file_set.h"
#include "views/recipe.h"
#include "views/select/summary.h"

namespace feedfs {

// Files by label, most first. NULL is "".
using LabelCounts = std::vector<std::pair<std::string, uint64_t>>;

struct Selection {
  struct Placed {
    FileId file = 0;
    uint32_t path = 0;      // In `paths`.
    uint64_t group = 0;     // As Entry::group.
    uint32_t part = 0;      // In `parts`.
    uint16_t part_end = 0;  // The size of its path's folders, down to the one that --split names.
    FileRole role = FileRole::kSample;
    uint32_t inline_file = 0;  // If it was only made from `file`, its number in `inline_files`, from 1.
  };
  struct InlineFile {
    std::string version;
    uint64_t size = 0;
  };

  StringList paths;
  std::vector<Placed> files;     // In the byte order of their paths.
  std::vector<RowId> rows;       // Of each of `files` in turn.
  std::vector<RowId> first_row;  // Where each one's begin in `rows`, and then its size.
  std::vector<FileId> lacking;   // Left out because a template needs a value that they do not have.
  LabelCounts labels;
  std::vector<InlineFile> inline_files;
  std::vector<std::string> parts;  // Of --split.
  // The files that are no samples have been passed over, for PlaceAnnotations.
  bool has_only_samples = false;
  std::vector<FileId> uncut;  // Annotations that the filter takes, and none of whose samples. Ascending.
};

// Whether the files that are no samples have to be placed anew. If not, all files stay where they are.
bool MovesAnnotations(const FileSet& files, const Recipe& recipe);

// `split_depths` are the inputs', as for Splitter::PartOf. `previous` is the view that is being
// refreshed, or null. It may select nothing.
Result<Selection> Select(const FileSet& files, const Recipe& recipe, std::span<const uint64_t> split_depths,
                         SelectionInputs aids, const Catalog* previous);

}  // namespace feedfs
