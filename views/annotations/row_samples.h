// The files that one row of annotations names, such as an image and its mask, are one sample.
#pragma once

#include "views/annotations/annotation_file.h"

namespace feedfs {

// Puts them into one group. Where a table has values only for the files of one of its columns, the others get
// them too, so that a filter keeps the row whole.
Status JoinFilesOfRows(const AnnotationFile& annotations, FileSet& files);

}  // namespace feedfs
