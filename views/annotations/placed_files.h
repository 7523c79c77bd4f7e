// A selection's samples, as the files that describe them need to see those, and the way to add these files to
// it.
#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "views/parts.h"
#include "views/select/selection.h"

namespace feedfs {

// A sample is known here by its place in the selection.
class PlacedFiles {
 public:
  // Stores the bytes of an inline file, and returns its version.
  using Store = std::function<Result<std::string>(std::string_view bytes)>;
  // All must outlive it.
  PlacedFiles(const FileSet& files, const Recipe& recipe, Selection& selection, Store store);

  const FileSet& files() const { return files_; }
  uint32_t samples() const { return selection_.files.size(); }
  // The samples that a file has become, ascending.
  std::span<const uint32_t> Of(FileId file) const {
    return std::span(by_file_).subspan(first_[file], first_[file + 1] - first_[file]);
  }
  std::string_view PathOf(uint32_t sample) const { return selection_.paths[selection_.files[sample].path]; }
  FileId FileOf(uint32_t sample) const { return selection_.files[sample].file; }
  std::span<const RowId> RowsOf(uint32_t sample) const {
    const RowId first = selection_.first_row[sample];
    return std::span(selection_.rows).subspan(first, selection_.first_row[sample + 1] - first);
  }

  struct Part {
    std::string_view name;  // Empty if it is in none.
    std::string_view root;  // Its path's folders down to the part's, with a slash.
  };
  // By --split, or else by the names of its folders.
  Part PartOf(uint32_t sample) const;
  const std::vector<std::string>& split_parts() const { return selection_.parts; }
  bool IsWantedAsItIs(FileId file) const { return std::ranges::binary_search(selection_.uncut, file); }
  bool has_layout() const { return has_layout_; }
  // Each part of the --split is one top folder.
  bool has_parts_on_top() const { return !top_folders_.empty(); }
  const std::set<std::string>& top_folders() const { return top_folders_; }

  Status Add(std::string path, FileId file, FileRole role);
  // An annotation that was made from `file`.
  Status AddInline(std::string path, FileId file, std::string_view bytes);
  // Puts them into the selection. A kept file gives way to an annotation that was made from it.
  Status Finish();

 private:
  struct Added {
    std::string path;
    FileId file;
    FileRole role;
    uint32_t inline_file = 0;  // As in Selection::Placed.
  };
  Result<bool> IsRepeat(const Added& earlier, const Added& later) const;

  const FileSet& files_;
  Selection& selection_;
  const Store store_;
  const bool has_layout_;
  Parts parts_;
  std::set<std::string> top_folders_;
  std::vector<uint32_t> first_;
  std::vector<uint32_t> by_file_;
  std::vector<Added> added_;
};

}  // namespace feedfs
