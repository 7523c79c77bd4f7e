#include "dataset/dataset.h"

#include "base/text.h"

namespace feedfs {
namespace {
Result<LoadedTree> LoadTree(Recipe recipe, const DatasetConfig& config, SourceSet& opened) {
  FEEDFS_ASSIGN(ViewInputs view_inputs, GatherViewInputs(std::move(recipe), config, nullptr, opened));
  const Input& first = view_inputs.inputs.front();
  if (view_inputs.inputs.size() == 1 && first.folder.empty() && first.top.id == kRootEntry &&
      !view_inputs.recipe.HasSteps() && !first.unexpanded) {
    const Recipe::Source& source = view_inputs.recipe.sources.front();
    // An export is reached with other settings than its files are.
    const bool is_export = !source.uri.starts_with(kViewScheme) && ViewDescription::Of(*first.catalog).ok();
    return LoadedTree{
        first.catalog, first.origins,
        source.live || is_export || view_inputs.recipe.expand != Recipe::Expand::kNo ? "" : source.uri};
  }
  FEEDFS_ASSIGN(const Fd file, OpenScratch(config));
  FEEDFS_TRY(MakeView(std::move(view_inputs), file));
  FEEDFS_ASSIGN(const std::shared_ptr<Catalog> view, Catalog::Open(file));
  return LoadedTree{view, view->info().origins};
}

}  // namespace

Result<std::unique_ptr<Dataset>> Dataset::Load(Recipe recipe, const DatasetConfig& config) {
  std::unique_ptr<Dataset> dataset(new Dataset(config));
  FEEDFS_ASSIGN(dataset->loaded_, LoadTree(std::move(recipe), config, dataset->sources_));
  return dataset;
}

Status Dataset::Start(ClusterNode node) {
  FEEDFS_ASSIGN(const std::vector<uint32_t> numbers,
                OpenOrigins(loaded_.origins, config_.source_options, sources_));
  loaded_.catalog->NumberSources(numbers);
  FEEDFS_ASSIGN(data_path_, DataPath::Start(config_, sources_, numbers, catalog().info().cached_size != 0));
  root_ = std::make_shared<Tree>(loaded_, "", *data_path_->fetcher, node);

  std::vector<MountedViews::Reach> reaches;
  for (size_t i = 0; i < numbers.size(); ++i) {
    for (const Origin& origin : {loaded_.origins[i], catalog().info().origins.at(i)})
      reaches.push_back({origin, numbers[i], sources_[numbers[i]].address()});
  }
  const Result<ViewStore> store = ViewStore::Locate(config_.data_dir);
  views_ = std::make_unique<MountedViews>(store.ok() ? std::optional(*store) : std::nullopt,
                                          std::move(reaches), *data_path_->fetcher, node);
  return {};
}

void Dataset::Stop() {
  if (views_) views_->Stop();
  if (root_) root_->prefetcher.Stop();
  if (data_path_) data_path_->fetcher->Stop();
}

Result<Dataset::Place> Dataset::Resolve(std::string_view path) const {
  std::vector<std::string_view> names = Split(path, '/');
  std::erase(names, "");
  std::shared_ptr<Tree> tree = root_;
  if (!names.empty() && names[0] == kViewsFolder && !catalog().Resolve(kViewsFolder).ok()) {
    if (names.size() == 1) return InvalidError("it holds views, and is none itself");
    FEEDFS_ASSIGN(const size_t slot, views_->Find(std::string(names[1])));
    const Result<std::shared_ptr<Tree>> view = views_->Open(slot);
    views_->Forget(slot, 1);
    FEEDFS_ASSIGN(tree, view);
    path.remove_prefix(names[1].end() - path.begin());
  }
  FEEDFS_ASSIGN(const Entry entry, tree->catalog.Resolve(path));
  return Place{tree, entry};
}

Status NothingIsLeft() {
  return InvalidError(
      "no file is left; loosen --where or raise --sample ('feedfs ls' takes the same flags, for trying "
      "them)");
}

}  // namespace feedfs
