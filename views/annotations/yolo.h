// YOLO's form: a text file for each image, with a line for each object that begins with the number of its
// class, and a data.yaml that names the classes and says which images are of which part.
#pragma once

#include <optional>
#include <vector>

#include "tables/table.h"
#include "views/annotations/yolo_labels.h"

namespace feedfs {

struct YoloData {
  // Images whose classes are numbered alike.
  struct Dataset {
    FileId file = kNoFileId;  // Its data.yaml, if it has one.
    DataYaml yaml;
    bool is_kept = false;  // By --keep too.
  };
  struct Image {
    FileId file = 0;
    FileId labels = kNoFileId;
    uint32_t dataset = 0;
    uint8_t parts = 0;  // A bit for each of DataYaml::kParts that has it.
  };

  // Finds the label files, the data.yaml and its lists of images, and gives them their role. With no
  // data.yaml, some label files are looked into, unless the source `is_known` to be YOLO's, `given` names the
  // classes, or a table of YoloTableOf has been joined.
  static Result<YoloData> Find(FileSet& files, FileBytes& bytes, bool is_known,
                               const std::optional<ClassNames>& given);
  // Gives each image a row for each of its classes, in a new column `label`.
  Status AddLabels(FileSet& files, FileBytes& bytes) const;
  // For each of `images`.
  Result<std::vector<YoloLabels>> ReadLabels(const FileSet& files, FileBytes& bytes) const;

  std::vector<Dataset> datasets;
  std::vector<Image> images;          // Ascending.
  std::vector<FileId> without_image;  // Label files.
};

// The label files of a folder as a table. Their classes are named by a data.yaml in it, else by its
// classes.txt, else by what `find_names` gives, or they are numbers.
Result<Table> YoloTableOf(const FileSet& folder, FileBytes& bytes,
                          const std::function<std::optional<ClassNames>()>& find_names);

}  // namespace feedfs
