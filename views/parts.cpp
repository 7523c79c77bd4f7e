#include "views/parts.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "tables/file_names.h"

namespace feedfs {
namespace {

constexpr size_t kDeepestPart = 4;

// Visits the first folders of `path`, each as the path of its parent and its name.
void ForEachTopFolder(std::string_view path, const auto& visit) {
  size_t begin = 0;
  for (size_t depth = 0, end = 0;
       depth < kDeepestPart && (end = path.find('/', begin)) != std::string_view::npos; ++depth) {
    if (!visit(path.substr(0, begin), path.substr(begin, end - begin))) return;
    begin = end + 1;
  }
}

}  // namespace

void Parts::Note(std::string_view path) {
  if (FolderOf(path) == latest_) return;
  latest_ = FolderOf(path);
  ForEachTopFolder(path, [&](std::string_view parent, std::string_view name) {
    children_[std::string(parent)].emplace(name);
    return true;
  });
}

void Parts::Analyse() {
  for (const auto& [parent, names] : children_) {
    std::map<std::string, std::vector<std::string_view>> by_rest;
    for (const std::string& name : names) {
      if (const PartName named = PartName::Of(name); !named.part.empty()) by_rest[named.rest].push_back(name);
    }
    // Alone among others, train is a class.
    const bool has_pair =
        std::ranges::any_of(by_rest, [](const auto& item) { return item.second.size() > 1; });
    for (const auto& [rest, siblings] : by_rest) {
      for (const std::string_view name : siblings) {
        std::string path = fmt::format("{}{}/", parent, name);
        const bool is_only = names.size() == 1 && (children_.contains(path) || !parent.empty());
        if (is_only || (has_pair && (rest.empty() || names.size() <= kMostSiblingsOfParts)))
          parts_.insert(std::move(path));
      }
    }
  }
  children_.clear();
}

bool Parts::IsNamed(std::string_view folder) const {
  return std::ranges::any_of(named_, [&](const std::string& name) {
    return folder == name || (folder.starts_with(name) && LettersOf(folder.substr(name.size())).empty());
  });
}

std::string_view Parts::Of(std::string_view path) const {
  std::string_view part = path.substr(0, 0);
  ForEachTopFolder(path, [&](std::string_view parent, std::string_view name) {
    // A part may have been split again.
    if (parts_.contains(path.substr(0, parent.size() + name.size() + 1)) || (part.empty() && IsNamed(name))) {
      part = {part.empty() ? name.begin() : part.begin(), name.end()};
      return true;
    }
    return part.empty();
  });
  return part;
}

std::string_view Parts::RootOf(std::string_view path) const {
  const std::string_view part = Of(path);
  return {path.begin(), part.end() + (part.empty() ? 0 : 1)};
}

std::string_view Parts::ClassOf(std::string_view path) const {
  const std::string_view part = Of(path);
  if (part.empty()) return TopFolderOf(path);
  const std::string_view below = TopFolderOf({part.end() + 1, path.end()});
  return below.empty() ? TopFolderOf({path.begin(), part.begin()}) : below;
}

}  // namespace feedfs
