// Adds to a selection of YOLO's images their label files and data.yaml.
#pragma once

#include "views/annotations/placed_files.h"
#include "views/annotations/yolo.h"

namespace feedfs {

// Puts each label file where Ultralytics looks for it, and each data.yaml above its images. That is rewritten
// unless it names the view's parts already.
Status PlaceYoloFiles(const YoloData& data, PlacedFiles& placed);

}  // namespace feedfs
