// Which images a data.yaml gives to train, val and test: in the source, and then in a view.
#pragma once

#include "views/annotations/placed_files.h"
#include "views/annotations/yolo.h"
#include "views/path_index.h"

namespace feedfs {

// Sets the `parts` of one dataset's images, and gives its lists their role. A place may be a path of the
// machine that the dataset was made on, so any ending of it will do.
Status FindYoloParts(FileSet& files, const PathIndex& index, FileBytes& bytes, uint32_t dataset,
                     YoloData& data);

// Puts each label file where Ultralytics looks for it, and each data.yaml above its images. That is rewritten
// unless it names the view's parts already.
Status PlaceYoloFiles(const YoloData& data, PlacedFiles& placed);

}  // namespace feedfs
