// YOLO's label files: a line for each object, with the number of its class and then its place.
#pragma once

#include "views/annotations/data_yaml.h"
#include "views/file_bytes.h"

namespace feedfs {

// With the last folder that is called `from` called `to`.
std::string WithFolder(std::string_view path, std::string_view from, std::string_view to);
// Where Ultralytics looks for the labels of the image at `path`.
std::string YoloLabelPathOf(std::string_view path);

struct YoloLabels {
  // `names` may be empty.
  static YoloLabels Parse(std::string_view bytes, const ClassNames& names);

  std::vector<std::string> labels;
  std::string fault;  // For which training would pass it over or fail.
};

// `names_for` is asked by place in `wanted`.
Result<std::vector<YoloLabels>> ReadYoloLabels(const FileSet& files, FileBytes& bytes,
                                               std::span<const FileId> wanted,
                                               const std::function<const ClassNames&(size_t)>& names_for);
void WarnOfFaults(const FileSet& files, std::span<const FileId> wanted, std::span<const YoloLabels> parsed);

}  // namespace feedfs
