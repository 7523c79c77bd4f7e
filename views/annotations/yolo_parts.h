// Which images of the source a data.yaml gives to train, val and test.
#pragma once

#include "views/annotations/yolo.h"
#include "views/path_index.h"

namespace feedfs {

// With no "." or "..", and no slash at either end.
std::string JoinedPath(std::string_view folder, std::string_view relative);

// As YoloData::Image::parts, for each of `images`. Gives its lists their role. A place may be a path of the
// machine that the dataset was made on, so an ending of it will do.
Result<std::vector<uint8_t>> FindYoloParts(FileSet& files, const PathIndex& index, FileBytes& bytes,
                                           const YoloData::Dataset& dataset,
                                           const std::vector<YoloData::Image>& images);

}  // namespace feedfs
