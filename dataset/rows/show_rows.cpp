#include "dataset/rows/show_rows.h"

#include <future>

#include "archives/archive_index.h"
#include "base/log.h"
#include "base/progress.h"
#include "cache/cache_directory.h"
#include "dataset/expand.h"
#include "dataset/rows/row_catalog.h"
#include "dataset/rows/row_columns.h"

namespace feedfs {
namespace {

Result<RowSource> FindShards(Input& input) {
  RowSource source{&input};
  Input unplaced = input;
  unplaced.folder.clear();
  FEEDFS_ASSIGN(source.files, FileSet::Load({std::move(unplaced)}));
  for (FileId file = 0; file < source.files.size(); ++file) {
    const std::string_view path = source.files.paths[file];
    if (!WithoutShardExtension(path)) continue;
    FEEDFS_ASSIGN(const Entry entry, input.catalog->Get(source.files.files[file].entry));
    FEEDFS_ASSIGN(ObjectRef object, input.catalog->ObjectOf(entry));
    const bool is_alone = source.files.size() == 1 && NameOf(input.name) == path;
    source.shards.push_back(
        {file,
         std::string(path),
         entry.size,
         {.name = is_alone ? input.name : fmt::format("{}/{}", input.name, path),
          .source = input.origins.at(entry.origin).address,
          .object = std::move(object),
          .member = std::string(entry.member),
          .find_points = [catalog = input.catalog](uint64_t id) { return catalog->SeekPointsOf(id); }}});
  }
  return source;
}

class Indexing {
 public:
  Indexing(std::deque<RowSource>& sources, const Recipe& recipe, Fetcher& fetcher, std::string directory,
           uint64_t total)
      : sources_(sources),
        recipe_(recipe),
        fetcher_(fetcher),
        total_(total),
        indexer_(fetcher, std::move(directory), total) {}
  Indexing(const Indexing&) = delete;
  ~Indexing() {
    indexer_.Cancel();
    fetcher_.Stop();
  }

  Status Run() {
    FEEDFS_TRY(ForEachShard([this](ShardIndex& index) {
      return indexer_.Describe(index, [&](std::string_view column) { return recipe_.Mentions(column); });
    }));
    for (RowSource& source : sources_) {
      FEEDFS_TRY(GatherRows(source));
      SkipFilteredGroups(source, recipe_);
    }
    return ForEachShard([this](ShardIndex& index) { return indexer_.Locate(index); });
  }

 private:
  static constexpr uint64_t kMostWarnings = 10;

  Status ForEachShard(const std::function<Status(ShardIndex&)>& work) {
    std::deque<std::tuple<const Input*, RowSource::Shard*, std::future<Status>>> results;
    for (RowSource& source : sources_) {
      for (RowSource::Shard& shard : source.shards) {
        if (!shard.damage.ok()) continue;
        const auto task =
            std::make_shared<std::packaged_task<Status()>>([work, &shard] { return work(shard.index); });
        results.emplace_back(source.input, &shard, task->get_future());
        pool_.Submit([task] { (*task)(); });
      }
    }
    for (auto& [input, shard, result] : results) {
      do {
        progress_.Bytes(std::min(indexer_.done(), total_), total_);
      } while (result.wait_for(100ms) != std::future_status::ready);
      const Status status = result.get();
      if (status.ok()) continue;
      if (!recipe_.skip_damaged || !IsDamage(status)) {
        return input->catalog->WithRemedy(
            status.Wrap("cannot read the rows of " + shard->index.name + ": ",
                        IsDamage(status) ? "; replace it, or give --skip-damaged to leave it out" : ""));
      }
      shard->damage = status;
      if (++warnings_ <= kMostWarnings) LogWarning("skipping {}: {}", shard->index.name, status.message());
    }
    return {};
  }

  std::deque<RowSource>& sources_;
  const Recipe& recipe_;
  Fetcher& fetcher_;
  const uint64_t total_;
  RowIndexer indexer_;
  Progress progress_{"indexing rows"};
  uint64_t warnings_ = 0;
  ThreadPool pool_{"feedfs-scan", RowIndexer::kScansAtOnce};
};

}  // namespace

Status ShowRows(std::vector<Input>& inputs, const Recipe& recipe, const DatasetConfig& config) {
  SourceSet stores;
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(config.cache_dirs));
  FEEDFS_ASSIGN(const auto data_path, StartIndexing(inputs, config, stores));
  std::deque<RowSource> sources;
  uint64_t total = 0;
  for (Input& input : inputs) {
    FEEDFS_ASSIGN(RowSource source, FindShards(input));
    for (const RowSource::Shard& shard : source.shards) total += shard.size;
    if (!source.shards.empty()) sources.push_back(std::move(source));
  }
  if (sources.empty()) {
    LogWarning("--rows finds no Parquet or Arrow file; it takes .parquet, .parq, .pq, .arrow and .feather");
    return {};
  }
  FEEDFS_TRY(Indexing(sources, recipe, *data_path->fetcher, cache.indexes(), total).Run());
  const auto is_table = [](const RowSource::Shard& shard) { return shard.damage.ok() && !shard.has_files(); };
  if (std::ranges::all_of(
          sources, [&](const RowSource& source) { return std::ranges::all_of(source.shards, is_table); })) {
    return InvalidError(
        "--rows finds no binary column in {} or beside it, so there is nothing to show as files; if its rows "
        "name "
        "files, give it to --labels, or as @FILE if they are URLs",
        sources.front().shards.front().index.name);
  }
  for (; !sources.empty(); sources.pop_front()) {
    FEEDFS_ASSIGN(const Fd file, OpenScratch(config));
    FEEDFS_TRY(WriteRowCatalog(sources.front(), recipe, file));
    FEEDFS_TRY(ReplaceCatalog(*sources.front().input, file));
  }
  return {};
}

}  // namespace feedfs
