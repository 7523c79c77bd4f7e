// Finds the class folders of a view, and the sibling parts that have to show the same ones. ImageFolder
// numbers classes by position, so a class that one part lacks shifts the labels of all after it.
//
// Parts are those of --split, sibling folders that are named as parts (train and val, fold1 and fold2), and
// folders that a layout fills with the same labels. Classes are the first folders below them that branch, if
// they are named after their samples' labels or else hold several samples of the dataset's main kind.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "views/file_set.h"

namespace feedfs {

class ClassFolders {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  // What a row says of the folder that it lies in, whether or not the recipe keeps it.
  struct Evidence {
    bool counts = false;     // Its file is of the main kind, and stands for its sample.
    uint64_t sample = 0;     // 0 if it is not known.
    std::string_view label;  // Empty unless a table or the layout gives it.
  };

  // `split` has the names of the parts of --split, if any. `has_labels` is whether a table gives them.
  ClassFolders(RowId rows, std::vector<std::string> split, bool has_layout, bool has_labels);

  // `path` is before the split. For each row that has one, and then Analyse.
  void Note(RowId row, std::string_view path, const Evidence& evidence);
  void Analyse();

  // A cell is one class in one part. kNone if the row does not make its class show.
  uint32_t CellOf(RowId row, size_t split_part) const;
  size_t cells() const { return cells_; }
  // Whether a sample should be kept in the cell. Without sibling parts, that goes only for labels' folders.
  bool Matters(uint32_t cell, bool keeps_labels) const;

  struct Uneven {
    uint32_t id;
    std::string name;
    std::vector<std::string> present;  // Its paths in the view, in the parts that have it.
    std::vector<std::string> absent;
  };
  // `filled` is by cell.
  std::vector<Uneven> FindUneven(const std::vector<bool>& filled) const;
  // The labels' folders that no part shows.
  std::vector<std::string> FindEmptied(const std::vector<bool>& filled) const;
  // As Uneven::id, for any row below a class folder; or kNone.
  uint32_t ClassOf(RowId row) const;

 private:
  struct Folder {
    std::string path;
    uint32_t parent = kNone;
    std::vector<uint32_t> children;
    // These four are of the files that count, at any depth.
    bool has_samples = false;
    uint64_t sample = 0;  // kSeveral if they differ, and likewise the next.
    uint64_t label = 0;
    bool is_label = false;  // Its name is theirs.
    bool is_array = false;  // Its folders hold the chunks of one.
    // If it is a class folder or lies in one.
    uint32_t family = kNone;
    uint32_t member = 0;
    uint32_t number = 0;
  };

  // Folders whose classes have to agree.
  struct Family {
    std::vector<uint32_t> members;
    std::vector<std::string> classes;
    uint32_t first_class = 0;
    uint32_t first_cell = 0;
    bool are_labels = false;
  };

  using Folders = std::vector<uint32_t>;

  uint32_t FolderAt(std::string_view path);
  void Descend(const Folders& roots);
  std::vector<Folders> TakeParts(Folders& children) const;
  bool AreClasses(const Folders& children) const;
  void AddFamily(Folders roots, const Folders& children);
  size_t split_parts() const { return std::max<size_t>(1, split_.size()); }
  uint32_t Cell(const Family& family, size_t number, size_t member, size_t split_part) const;

  const std::vector<std::string> split_;
  const bool has_layout_;
  const bool top_may_be_labels_;   // Whatever their files' labels are.
  std::deque<Folder> folders_{1};  // The root is first, and a folder comes before those in it.
  std::unordered_map<std::string_view, uint32_t> by_path_ = {{"", 0}};
  uint32_t latest_ = 0;
  std::vector<uint32_t> folder_of_row_;
  std::vector<bool> row_counts_;
  std::vector<Family> families_;
  uint32_t classes_ = 0;
  uint32_t cells_ = 0;
};

}  // namespace feedfs
