#include "dataset/compare_sources.h"

#include "dataset/bulk_reader.h"
#include "dataset/dataset.h"
#include "dataset/stored_views.h"

namespace feedfs {
namespace {

Result<std::vector<Hash128>> HashFiles(const LoadedTree& loaded, const DatasetConfig& config,
                                       const std::vector<EntryId>& files) {
  FEEDFS_ASSIGN(const auto reader, BulkReader::Start(loaded, config));
  std::vector<Hash128> hashes(files.size());
  const auto hash = [&](size_t i, const Entry& file) -> Status {
    FEEDFS_ASSIGN(hashes[i], reader->Hash(file));
    return {};
  };
  FEEDFS_TRY(reader->ForEach(files, UINT64_MAX, "comparing", hash));
  return hashes;
}

}  // namespace

Result<ViewChanges> CompareSources(const DatasetConfig& config, const std::string& before,
                                   const std::string& after) {
  // As one recipe, so that a flag such as --endpoint-url goes only to the source that it is meant for.
  DatasetConfig both = config;
  both.sources = {AsViewIfNamed(config, before), AsViewIfNamed(config, after)};
  FEEDFS_ASSIGN(const Recipe recipe, RecipeOf(both));
  std::vector<LoadedTree> trees;
  for (const Recipe::Source& source : recipe.sources) {
    DatasetConfig own = config;
    own.source_options = OptionsFor(source.uri, recipe, both);
    FEEDFS_ASSIGN(const auto dataset, Dataset::Load({.sources = {source}}, own));
    trees.push_back(dataset->loaded());
  }
  const auto are_equal = [&](const std::vector<Comparison::Pair>& pairs) -> Result<std::vector<bool>> {
    std::vector<EntryId> firsts;
    std::vector<EntryId> seconds;
    for (const auto& [first, second] : pairs) {
      firsts.push_back(first);
      seconds.push_back(second);
    }
    FEEDFS_ASSIGN(const std::vector<Hash128> old, HashFiles(trees[0], config, firsts));
    FEEDFS_ASSIGN(const std::vector<Hash128> now, HashFiles(trees[1], config, seconds));
    std::vector<bool> equal(pairs.size());
    for (size_t i = 0; i < pairs.size(); ++i) equal[i] = old[i] == now[i];
    return equal;
  };
  return CompareViews(trees[0].catalog, trees[1].catalog, {SIZE_MAX, are_equal});
}

}  // namespace feedfs
