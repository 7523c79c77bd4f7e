// Finds the parts of a tree, such as train and val, by the names of its folders.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace feedfs {

class Parts {
 public:
  // `named` are those of a --split, which count whatever they are called.
  explicit Parts(std::vector<std::string> named = {}) : named_(std::move(named)) {}

  // For each sample's path, and then Analyse.
  void Note(std::string_view path);
  void Analyse();

  // The piece of `path` that names its part: train of images/train/1.jpg. Empty, at its start, if none does.
  std::string_view Of(std::string_view path) const;
  // Its folders down to that one, with a slash.
  std::string_view RootOf(std::string_view path) const;
  // The folder below its part's, or else its top folder: cats of train/cats/1.jpg. May be empty.
  std::string_view ClassOf(std::string_view path) const;

 private:
  bool IsNamed(std::string_view folder) const;

  std::vector<std::string> named_;
  std::string latest_;
  // Each of these paths ends in a slash.
  std::map<std::string, std::set<std::string, std::less<>>, std::less<>> children_;
  std::set<std::string, std::less<>> parts_;
};

}  // namespace feedfs
