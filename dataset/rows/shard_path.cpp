#include "dataset/rows/shard_path.h"

#include <map>
#include <set>

#include "backends/net/url.h"
#include "base/path.h"
#include "base/text.h"
#include "tables/file_names.h"

namespace feedfs {
namespace {

// Empty if it is no word for one.
std::string_view SplitCalled(std::string_view word) {
  static const std::map<std::string, std::string_view, std::less<>> splits = {
      {"train", "train"},      {"training", "train"}, {"validation", "validation"},
      {"valid", "validation"}, {"val", "validation"}, {"dev", "validation"},
      {"test", "test"},        {"testing", "test"},   {"eval", "test"},
      {"evaluation", "test"}};
  const auto found = splits.find(ToLower(word));
  return found == splits.end() ? "" : found->second;
}

std::string_view SplitAmongWordsOf(std::string_view name) {
  std::string_view split;
  while (split.empty() && !name.empty()) split = SplitCalled(TakeWord(name));
  return split;
}

// Of NAME-00001-of-00005.EXT, perhaps with a hash before the extension. Empty for another name.
std::string_view NameOfSeries(std::string_view name) {
  const size_t of = name.rfind("-of-");
  const std::string_view numbered = name.substr(0, of == std::string_view::npos ? 0 : of);
  const size_t dash = numbered.find_last_not_of("0123456789");
  return dash != std::string_view::npos && dash + 1 < numbered.size() && numbered[dash] == '-'
             ? name.substr(0, dash)
             : "";
}

// `with_splits` are the folders in which some file or folder is named for one.
std::string SplitOfShard(std::string_view source, std::string_view path,
                         const std::set<std::string_view>& with_splits) {
  const std::string_view series = NameOfSeries(NameOf(path));
  const std::string_view top = NameOf(source.substr(0, source.find_last_not_of('/') + 1));
  const std::string_view folder = Has(path, '/') ? NameOf(DirOf(path)) : top;
  // save_to_disk gives each split a folder, and push_to_hub a series of files.
  if (series == "data" && path.ends_with(".arrow") && Has(path, '/')) return std::string(folder);
  if (!series.empty() && series != "data" && (folder == "data" || !SplitAmongWordsOf(series).empty()))
    return std::string(series);
  for (std::string_view rest = path; !rest.empty(); rest = DirOf(rest)) {
    if (const std::string_view split = SplitAmongWordsOf(NameOf(rest)); !split.empty())
      return std::string(split);
  }
  // Beside train and test, extra is neither.
  if (with_splits.contains(FolderOf(path)))
    return std::string(series.empty() ? WithoutExtension(NameOf(path)) : series);
  for (std::string_view rest = DirOf(path); !rest.empty(); rest = DirOf(rest)) {
    if (with_splits.contains(FolderOf(rest))) return std::string(NameOf(rest));
  }
  const bool is_generic = series == "data" || series == "part" || series == "shard" || series == "dataset";
  return FirstOf({std::string(SplitCalled(top)), std::string(is_generic ? "" : series), "train"});
}

}  // namespace

std::vector<std::string> SplitsOfShards(std::string_view source, std::span<const std::string_view> paths) {
  if (paths.size() == 1 && NameOf(source) == paths.front()) source = DirOf(source);
  std::set<std::string_view> with_splits;
  for (const std::string_view path : paths) {
    for (std::string_view rest = path; !rest.empty(); rest = DirOf(rest)) {
      if (!SplitAmongWordsOf(NameOf(rest)).empty()) with_splits.insert(FolderOf(rest));
    }
  }
  std::vector<std::string> splits;
  for (const std::string_view path : paths) splits.push_back(SplitOfShard(source, path, with_splits));
  return splits;
}

std::vector<std::pair<std::string, std::string>> PartitionsOf(std::string_view path) {
  std::vector<std::pair<std::string, std::string>> partitions;
  for (const std::string_view folder : Split(DirOf(path), '/')) {
    const auto [column, value] = SplitAt(folder, '=');
    if (column.empty() || column == folder) continue;
    partitions.emplace_back(DecodePath(column),
                            value == "__HIVE_DEFAULT_PARTITION__" ? "" : DecodePath(value));
  }
  return partitions;
}

}  // namespace feedfs
