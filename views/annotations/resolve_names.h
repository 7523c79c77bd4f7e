// Finds the files that an annotation file names.
//
// COCO does not say which folder its names start from. Where several folders have most of them, as train/ and
// val/ may, the annotation file's own path decides. Names that are not spelt as the files' paths end are
// matched as a table's keys are.
#pragma once

#include <map>

#include "views/annotations/annotation_file.h"
#include "views/path_index.h"

namespace feedfs {

class NameResolver {
 public:
  // `files` must outlive it.
  explicit NameResolver(const FileSet& files);

  // Sets its `named` and the bases of its columns, and drops the columns that are not about the source's
  // samples. Fails if two folders fit equally well.
  Status Resolve(AnnotationFile& annotations) const;

 private:
  class ColumnResolver;

  const FileSet& files_;
  const PathIndex by_path_;
  const HashChains by_name_;
};

// Whether `base` lies in another part, such as train or val, than the annotation file `own` does.
bool IsInOtherPart(std::string_view base, std::string_view own);

// A file whose own images are absent may have found those of another part, if they are numbered alike. That
// shows where a file of its kind fits them better, and says something else of them. By place in `found`.
std::map<size_t, Status> FindMisplaced(const FileSet& files, std::span<const AnnotationFile> found);

}  // namespace feedfs
