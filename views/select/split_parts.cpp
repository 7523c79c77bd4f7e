#include "views/select/split_parts.h"

#include <algorithm>
#include <unordered_map>

#include "base/log.h"
#include "base/units.h"
#include "catalog/file_identity.h"
#include "views/hash_chains.h"

namespace feedfs {
namespace {

// A file that so many larger samples share is filler, such as a blank slice of a scan. It would chain them
// all.
constexpr size_t kMostSharers = 8;

// 0 for annotations too: empty masks and equal labels are no copies of a sample.
Result<std::vector<uint64_t>> ContentsOf(const FileSet& files, const std::vector<bool>& wanted,
                                         const DefaultGroups& groups) {
  std::vector<uint64_t> contents;
  contents.reserve(files.size());
  for (const Input& input : files.inputs) {
    FEEDFS_TRY(input.catalog->ForEachFile(
        input.top.id, input.top.end, [&](const Entry& entry, std::string_view path) {
          const FileId file = contents.size();
          contents.push_back(wanted[file] && groups.lead[file] == file && KindOfFile(path) == groups.main_kind
                                 ? IdentifyContent(*input.catalog, input.origins, entry, path)
                                 : 0);
          return true;
        }));
  }
  return contents;
}

// Each set of identical files.
std::vector<std::vector<FileId>> FindCopies(const std::vector<uint64_t>& contents) {
  const HashChains chains(contents);
  const std::vector<FileId> firsts = chains.FirstOfEach(contents);
  std::vector<std::vector<FileId>> sets;
  for (FileId first = 0; first < contents.size(); ++first) {
    if (contents[first] == 0 || firsts[first] != first || chains.Next(first) == HashChains::kEnd) continue;
    std::vector<FileId>& copies = sets.emplace_back();
    for (FileId file = first; file != HashChains::kEnd; file = chains.Next(file)) {
      if (contents[file] == contents[first]) copies.push_back(file);
    }
  }
  return sets;
}

// For each sample that has a copy, by its key: the first file of the sample whose part it takes.
class Followers {
 public:
  Followers(const std::vector<Hash128>& keys, const std::vector<uint64_t>& contents) : keys_(keys) {
    const std::vector<std::vector<FileId>> sets = FindCopies(contents);
    std::unordered_map<uint64_t, uint64_t> sizes;
    for (const std::vector<FileId>& copies : sets) {
      for (const FileId file : copies) sizes[keys[file].low] = 0;
    }
    for (FileId file = 0; file < contents.size() && !sets.empty(); ++file) {
      if (const auto size = sizes.find(keys[file].low); size != sizes.end() && contents[file] != 0)
        ++size->second;
    }
    for (std::vector<FileId> copies : sets) {
      const auto is_in_larger = [&](FileId file) { return sizes[keys[file].low] > 1; };
      if (static_cast<size_t>(std::ranges::count_if(copies, is_in_larger)) > kMostSharers)
        std::erase_if(copies, is_in_larger);
      for (const FileId file : copies) {
        const FileId a = Leader(copies.front());
        const FileId b = Leader(file);
        leader_[keys[a].low] = leader_[keys[b].low] = std::min(a, b);
      }
    }
  }

  FileId Leader(FileId file) {
    for (auto found = leader_.find(keys_[file].low); found != leader_.end() && found->second != file;
         found = leader_.find(keys_[file].low))
      file = found->second = leader_.at(keys_[found->second].low);
    return file;
  }

 private:
  const std::vector<Hash128>& keys_;
  std::unordered_map<uint64_t, FileId> leader_;
};

}  // namespace

Result<std::vector<uint32_t>> SplitFiles(const FileSet& files, const std::vector<bool>& wanted,
                                         const std::vector<Hash128>& keys, const DefaultGroups& groups,
                                         const Splitter& splitter, std::span<const uint64_t> depths) {
  // A sample that spans inputs goes by the one that has been split least.
  std::unordered_map<uint64_t, uint64_t> least_depths;
  const bool mixed = std::ranges::min(depths) != std::ranges::max(depths);
  for (FileId file = 0; mixed && file < files.size(); ++file) {
    if (!wanted[file]) continue;
    uint64_t& depth = least_depths.try_emplace(keys[file].low, UINT64_MAX).first->second;
    depth = std::min(depth, depths[files.files[file].input]);
  }
  const auto part_of = [&](FileId file) {
    return splitter.PartOf(keys[file], mixed ? least_depths.at(keys[file].low) : depths[0]);
  };

  FEEDFS_ASSIGN(const std::vector<uint64_t> contents, ContentsOf(files, wanted, groups));
  Followers followers(keys, contents);
  std::vector<uint32_t> parts(files.size());
  uint64_t moved = 0;
  std::string example;
  for (FileId file = 0; file < files.size(); ++file) {
    if (!wanted[file]) continue;
    const FileId leader = followers.Leader(file);
    parts[file] = part_of(leader);
    if (leader != file && parts[file] != part_of(file) && moved++ == 0)
      example = fmt::format("{} with {}", files.Describe(file), files.Describe(leader));
  }
  if (moved > 0)
    LogInfo("moved {} so that identical files share a part, such as {}", FormatCount(moved, "file"), example);
  return parts;
}

}  // namespace feedfs
