#include "dataset/expand.h"

#include "archives/expansion.h"
#include "archives/find_archives.h"
#include "base/log.h"
#include "base/progress.h"
#include "cache/cache_directory.h"
#include "views/view.h"

namespace feedfs {

Result<std::unique_ptr<DataPath>> StartIndexing(std::vector<Input>& inputs, const DatasetConfig& config,
                                                SourceSet& sources) {
  std::vector<uint32_t> all_numbers;
  for (Input& input : inputs) {
    FEEDFS_ASSIGN(std::vector<uint32_t> numbers, OpenOrigins(input.origins, config.source_options, sources));
    all_numbers.insert(all_numbers.end(), numbers.begin(), numbers.end());
    input.catalog->NumberSources(std::move(numbers));
  }
  return DataPath::Start(config, sources, all_numbers, true);
}

Status ReplaceCatalog(Input& input, const Fd& file) {
  if (ViewDescription::Of(*input.catalog).ok()) input.unexpanded = std::make_shared<Input>(input);
  FEEDFS_ASSIGN(input.catalog, Catalog::Open(file));
  input.top = input.catalog->root();
  return {};
}

Status ExpandInputs(std::vector<Input>& inputs, const Recipe& recipe, const DatasetConfig& config) {
  std::vector<Input*> expanded;
  std::vector<Expansion> expansions;
  for (Input& input : inputs) {
    FEEDFS_ASSIGN(const std::vector<FoundArchive> archives, FindArchives(*input.catalog, input.top));
    if (archives.empty()) continue;
    expanded.push_back(&input);
    FEEDFS_ASSIGN(Fd scratch, OpenScratch(config));
    FEEDFS_ASSIGN(Fd result, OpenScratch(config));
    expansions.push_back(
        {input.name, *input.catalog, input.top, input.origins, std::move(scratch), std::move(result)});
  }
  if (expansions.empty()) {
    LogWarning("--expand finds no archive; it takes .tar, .tar.gz, .tar.zst, .tar.bz2, .tar.xz and .zip");
    return {};
  }

  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(config.cache_dirs));
  SourceSet sources;
  FEEDFS_ASSIGN(const auto data_path, StartIndexing(inputs, config, sources));
  Progress progress("indexing archives");
  const ExpansionOptions options{
      {recipe.expand == Recipe::Expand::kMerge, recipe.skip_damaged, cache.indexes(), recipe.encoding},
      recipe.keep_junk,
      [&](uint64_t done, uint64_t total) { progress.Bytes(done, total); }};
  FEEDFS_TRY(ExpandArchives(expansions, *data_path->fetcher, options));
  for (size_t i = 0; i < expanded.size(); ++i) FEEDFS_TRY(ReplaceCatalog(*expanded[i], expansions[i].result));
  return {};
}

}  // namespace feedfs
