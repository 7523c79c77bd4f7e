// Finds which files are one sample when there is no --group.
//
// 1. Files of one folder whose names differ only in their extensions: 1.jpg, 1.txt and 1.seg.png.
// 2. Files whose paths differ only in words for their roles (file_roles.h): images/1.png and
// masks/1_mask.png.
// 3. An annotation, or a file of another kind than most, and the one sample that has its name, if most files
//    like it find one too.
// 4. A file whose name is another's with a suffix, if many have that suffix: 1.png and 1_m.png.
//
// Files of one kind and name in other folders are different samples, since classes are often numbered alike.
#pragma once

#include <string>
#include <vector>

#include "tables/file_names.h"
#include "views/file_set.h"

namespace feedfs {

struct DefaultGroups {
  static DefaultGroups Of(const FileSet& files, const std::vector<bool>& wanted);

  // By file: the one that stands for its sample. That is the picture rather than its mask, so a sample keeps
  // its identity when annotations are added.
  std::vector<FileId> lead;
  FileKind main_kind = 0;  // That most samples are of.
  bool masks_are_class = false;
  // If not empty, the names leave it open which files belong together. It names the --group to give.
  std::string doubt;
};

}  // namespace feedfs
