// The tree that is being checked, and the checks. Each adds to its findings.
#pragma once

#include "check/findings.h"
#include "dataset/config.h"
#include "dataset/tree.h"
#include "views/annotations/annotations.h"
#include "views/catalog_labels.h"
#include "views/groups/default_groups.h"
#include "views/view.h"

namespace feedfs {

struct Subject {
  void Add(Problem problem, FileId file, std::string detail) {
    findings.push_back({problem, std::string(files.paths[file]), std::move(detail), file});
  }
  // It stands for its sample, as a picture does and its mask does not.
  bool IsMain(FileId file) const {
    return files.files[file].is_sample() && groups.lead[file] == file &&
           KindOfFile(files.paths[file]) == groups.main_kind;
  }
  std::string_view PartOf(FileId file) const { return labels.parts().Of(files.paths[file]); }
  // Each once, in order; none is "".
  std::vector<std::string_view> LabelsOf(FileId file) const;

  LoadedTree tree;
  FileSet files;  // In the catalog's order.
  CatalogLabels labels;
  std::vector<bool> is_stale = std::vector<bool>(files.size());
  Annotations annotations;
  DefaultGroups groups;
  std::vector<Finding> findings;
};

// What so many of the samples have, the others lack.
inline constexpr double kShareThatSetsTheRule = 1.0 / 3;

// Lists the tree's sources again, and sets `is_stale`.
Status FindStaleFiles(Subject& subject, const DatasetConfig& config);
// Reads every file that is not stale, for those that are unreadable, damaged or identical. Returns the bytes
// read.
Result<uint64_t> CheckContents(Subject& subject, const DatasetConfig& config);
// Files without a label, rows without a file, and faulty label files.
Status CheckLabels(Subject& subject, FileBytes& bytes);
void FindMissingPartners(Subject& subject);
void FindMissingClasses(Subject& subject);

}  // namespace feedfs
