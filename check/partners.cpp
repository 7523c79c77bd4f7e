// Finds the samples that lack a file which many have, such as a mask or a caption.
#include <algorithm>
#include <map>
#include <set>

#include "check/subject.h"
#include "views/groups/file_roles.h"

namespace feedfs {
namespace {

// A file's kind, and whether its path names an annotation.
using Sort = std::pair<FileKind, bool>;
// How many of each sort a sample has.
using Shape = std::map<Sort, uint32_t>;

Sort SortOf(std::string_view path) {
  return {KindOfFile(path), Roles::Of(WithoutFormats(path), false).annotations > 0};
}

// As README.txt is among captions.
bool IsAboutDataset(std::string_view path) {
  std::string_view name = NameOf(path);
  const std::string word = ToLower(TakeWord(name));
  return KindOfFile(path) >= kTextKind &&
         IsIn(
             word,
             Split("readme license licence class classes categories label labels notes metadata info dataset",
                   ' ')) &&
         !HasDigit(name);
}

}  // namespace

void FindMissingPartners(Subject& subject) {
  const FileSet& files = subject.files;
  // Only folders in which some file has a partner count: a test set may have no masks.
  std::set<std::string_view> folders;
  std::vector<std::pair<FileId, FileId>> members;  // By their lead.
  for (FileId file = 0; file < files.size(); ++file) {
    if (!files.files[file].is_sample()) continue;
    const FileId lead = subject.groups.lead[file];
    members.emplace_back(lead, file);
    if (lead != file) folders.insert({FolderOf(files.paths[file]), FolderOf(files.paths[lead])});
  }
  std::erase_if(members,
                [&](const auto& member) { return !folders.contains(FolderOf(files.paths[member.first])); });
  std::ranges::sort(members);
  std::map<Shape, std::vector<FileId>> by_shape;
  std::map<Sort, FileId> examples;
  uint64_t samples = 0;
  for (size_t i = 0; i < members.size(); ++samples) {
    const FileId lead = members[i].first;
    Shape shape;
    for (; i < members.size() && members[i].first == lead; ++i) {
      const Sort sort = SortOf(files.paths[members[i].second]);
      if (shape[sort]++ == 0 && members[i].second != lead) examples.emplace(sort, members[i].second);
    }
    examples.emplace(SortOf(files.paths[lead]), lead);
    by_shape[shape].push_back(lead);
  }
  // The fullest that is common. Only nearly all samples can make it a rule to have several files of one sort,
  // since some may have been augmented.
  auto usual = by_shape.end();
  for (auto each = by_shape.begin(); each != by_shape.end(); ++each) {
    const double share = static_cast<double>(each->second.size()) / static_cast<double>(samples);
    const bool repeats = std::ranges::any_of(
        each->first, [](const auto& item) { return item.second > 1 && !item.first.second; });
    const auto rank = [](auto shape) { return std::pair(shape->first.size(), shape->second.size()); };
    if (share >= (repeats ? 0.8 : kShareThatSetsTheRule) &&
        (usual == by_shape.end() || rank(each) > rank(usual)))
      usual = each;
  }
  if (usual == by_shape.end()) return;
  for (const auto& [shape, leads] : by_shape) {
    const auto count = [&, &own = shape](Sort sort) { return own.contains(sort) ? own.at(sort) : 0; };
    const auto lacked =
        std::ranges::find_if(usual->first, [&](const auto& item) { return count(item.first) < item.second; });
    if (lacked == usual->first.end() ||
        std::ranges::none_of(usual->first, [&](const auto& item) { return count(item.first) > 0; }))
      continue;
    for (const FileId lead : leads) {
      if (!IsAboutDataset(files.paths[lead]))
        subject.Add(Problem::kNoPartner, lead,
                    fmt::format("other samples have a file such as '{}', and it has none",
                                files.paths[examples.at(lacked->first)]));
    }
  }
}

}  // namespace feedfs
