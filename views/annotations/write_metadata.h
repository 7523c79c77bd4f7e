// --metadata: the samples' columns as the metadata.jsonl that `datasets` reads beside images, sounds and
// videos.
#pragma once

#include "views/annotations/placed_files.h"

namespace feedfs {

// Adds one to each part. It has a line for each file that has any value, or one for all media of a row.
Status WriteMetadata(const Recipe& recipe, PlacedFiles& placed);

}  // namespace feedfs
