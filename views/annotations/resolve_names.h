// Finds the files that an annotation file names.
//
// COCO does not say which folder its names start from. It is the file's own, the one above, or an images/ in
// either, if most are there. Otherwise they are matched as a table's keys are, and where several folders have
// them, as train/ and val/ may, the annotation file's own path decides.
#pragma once

#include "views/annotations/annotation_file.h"
#include "views/path_index.h"

namespace feedfs {

// Sets its `named`, `base` and `omits_extensions`. Fails if two folders fit equally well.
Status ResolveNames(const FileSet& files, const PathIndex& index, AnnotationFile& annotations);

}  // namespace feedfs
