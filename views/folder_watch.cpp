#include "views/folder_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/log.h"
#include "base/units.h"
#include "views/file_set.h"
#include "views/unicode.h"

namespace feedfs {
namespace {

// "5 folders ('a', 'b', 'c' and others)".
std::string NameSome(std::vector<std::string_view> folders) {
  constexpr size_t kNamed = 3;
  const size_t named = std::min(kNamed, folders.size());
  std::ranges::partial_sort(folders, folders.begin() + static_cast<ptrdiff_t>(named));
  std::vector<std::string> names(named);
  std::ranges::transform(std::span(folders).first(named), names.begin(), Quoted);
  return fmt::format("{} ({}{})", FormatCount(folders.size(), "folder"), fmt::join(names, ", "),
                     folders.size() > named ? " and others" : "");
}

}  // namespace

void FolderWatch::Note(std::string_view path, bool kept, size_t part) {
  std::string_view folder = DirOf(path);
  if (lineage_.empty() || lineage_.front()->first != folder) {
    lineage_.clear();
    for (; !folder.empty(); folder = DirOf(folder))
      lineage_.push_back(&*folders_.try_emplace(scratch_ = folder).first);
  }
  if (!kept) return;
  parts_used_.insert(part);
  for (Item* item : lineage_) item->second.kept = true;
  if (!lineage_.empty()) lineage_.back()->second.parts.insert(part);
}

void FolderWatch::Report(const std::vector<std::string>& parts) const {
  if (parts_used_.empty()) return;
  std::vector<std::string_view> emptied;
  for (const auto& [path, folder] : folders_) {
    const std::string parent(DirOf(path));
    if (!folder.kept && (parent.empty() || folders_.at(parent).kept)) emptied.push_back(path);
  }
  if (!emptied.empty()) {
    LogInfo(fmt::format(
        "left empty, and so not shown: {}; ImageFolder will number the remaining classes differently",
        NameSome(emptied)));
  }
  for (size_t part = 0; part < parts.size(); ++part) {
    std::vector<std::string_view> lacking;
    for (const auto& [path, folder] : folders_) {
      if (!folder.parts.empty() && !folder.parts.contains(part)) lacking.push_back(path);
    }
    if (!parts_used_.contains(part)) {
      LogWarning(fmt::format(
          "no sample fell into {}, so it is not shown; give it a larger share, or try another --seed",
          Quoted(parts[part])));
    } else if (!lacking.empty()) {
      LogWarning(
          fmt::format("{} lacks {} that another part has; if those are classes, ImageFolder will number them "
                      "differently in each part",
                      Quoted(parts[part]), NameSome(lacking)));
    }
  }
}

}  // namespace feedfs
