// The files of a source that are no samples: annotations, which follow the samples that they describe, and
// those that --keep names.
#pragma once

#include <vector>

#include "views/annotations/annotation_file.h"
#include "views/annotations/yolo.h"
#include "views/file_bytes.h"
#include "views/recipe.h"

namespace feedfs {

// Gives the files that the recipe's globs match the role kKept. In a refresh, one may match nothing.
Status MarkKept(FileSet& files, const Recipe& recipe, bool is_refresh);

struct Annotations {
  struct Options {
    bool only_yolo = false;  // Whose files are labels too.
    std::string encoding;
    std::optional<ClassNames> class_names;  // As for YoloData::Find.
    // If set, it is told of a COCO or metadata file that makes no sense, which is then no error.
    std::function<void(FileId file, const Status& fault)> on_fault;
  };
  // Gives them their role. The files that one row names become one sample.
  static Result<Annotations> Find(FileSet& files, FileBytes& bytes, const Options& options);

  std::vector<AnnotationFile> files;
  YoloData yolo;
};

}  // namespace feedfs
