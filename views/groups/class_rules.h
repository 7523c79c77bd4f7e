// Applies to a selection the rule that sibling parts show the same classes (class_folders.h).
#pragma once

#include <vector>

#include "views/groups/class_folders.h"
#include "views/groups/default_groups.h"
#include "views/recipe.h"
#include "views/sql/template.h"

namespace feedfs {

class ClassRules {
 public:
  // What the selection has so far. It outlives the rules.
  struct Choice {
    std::vector<bool> passing;  // By row.
    std::vector<bool> wanted;   // By file, as are the rest.
    std::vector<Hash128> keys;
    DefaultGroups groups;
    std::vector<uint32_t> parts;  // Of --split, or all 0.
  };

  ClassRules(const FileSet& files, const Recipe& recipe, Template& layout, std::vector<std::string> split,
             Choice& choice);

  // By row: the cell that a sample should be kept in, or ClassFolders::kNone.
  std::vector<uint32_t> CellsToKeep() const;
  // Takes the classes that some part lacks out of all.
  void DropUneven();
  // Fails if the parts differ and the recipe does not say what to do then. `previous` is the view that is
  // being refreshed, or null.
  Status Enforce(const Catalog* previous);

 private:
  bool IsKept(RowId row) const { return choice_.passing[row] && choice_.wanted[files_.file_of_row[row]]; }
  uint32_t CellOf(RowId row) const { return folders_.CellOf(row, choice_.parts[files_.file_of_row[row]]); }
  std::vector<bool> FilledCells() const;

  const FileSet& files_;
  const Recipe& recipe_;
  Choice& choice_;
  ClassFolders folders_;
};

}  // namespace feedfs
