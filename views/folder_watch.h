// Notices the folders that a recipe leaves empty. They are not shown, and loaders that take folders for
// classes number them by position.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace feedfs {

class FolderWatch {
 public:
  // For every path that the layout gives, before any split. `part` counts only if it is kept.
  void Note(std::string_view path, bool kept, size_t part);
  // `parts` are the split's names, if there is one.
  void Report(const std::vector<std::string>& parts) const;

 private:
  struct Folder {
    bool kept = false;
    std::set<size_t> parts;  // Of a top folder.
  };
  using Item = std::pair<const std::string, Folder>;

  std::unordered_map<std::string, Folder> folders_;
  std::string scratch_;
  std::vector<Item*> lineage_;  // Of the latest path, from its own folder up.
  std::set<size_t> parts_used_;
};

}  // namespace feedfs
