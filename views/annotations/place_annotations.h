// Adds to a selection of samples the files that describe them.
//
// An annotation file that lay above its files is shown above them in each part, as near to its old place as
// the layout allows. One that lay apart, as COCO's annotations/ does, keeps its path in each part. Those that
// come to one path are joined.
#pragma once

#include "views/annotations/annotations.h"
#include "views/annotations/placed_files.h"

namespace feedfs {

Status PlaceAnnotations(const Annotations& annotations, PlacedFiles& placed);

}  // namespace feedfs
