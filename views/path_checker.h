// Checks that paths, given in byte order, can stand together in one tree.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedfs {

class PathChecker {
 public:
  // Returns the number of an earlier path that would have to be a folder for this one, if there is any.
  std::optional<size_t> Add(std::string_view path) {
    // Paths that begin with a given one follow it directly, so only the last one's beginnings matter.
    while (!prefixes_.empty() &&
           !path.starts_with(std::string_view(last_).substr(0, prefixes_.back().size))) {
      prefixes_.pop_back();
    }
    std::optional<size_t> conflict;
    if (!prefixes_.empty() && path.substr(prefixes_.back().size).starts_with('/'))
      conflict = prefixes_.back().number;
    prefixes_.push_back({path.size(), count_++});
    last_ = path;
    return conflict;
  }
  const std::string& last() const { return last_; }

 private:
  struct Prefix {
    size_t size;
    size_t number;
  };
  std::string last_;
  std::vector<Prefix> prefixes_;
  size_t count_ = 0;
};

}  // namespace feedfs
