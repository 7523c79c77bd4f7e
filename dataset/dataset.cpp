#include "dataset/dataset.h"

#include "base/text.h"
#include "views/annotations/data_yaml.h"

namespace feedfs {
namespace {

// Whether a listing may have labels that its paths do not show.
Result<bool> MayBeYolo(const Catalog& catalog) {
  if (ViewDescription::Of(catalog).ok()) return false;
  bool has_yaml = false;
  FEEDFS_TRY(catalog.ForEachFile(kRootEntry, catalog.root().end, [&](const Entry& file, std::string_view) {
    return !(has_yaml = IsNamedAsYaml(file.name));
  }));
  return has_yaml;
}

Result<LoadedTree> LoadTree(ViewInputs view_inputs, const DatasetConfig& config) {
  const Input& first = view_inputs.inputs.front();
  view_inputs.is_inspected = config.is_inspected;
  FEEDFS_ASSIGN(const bool needs_labels, config.is_inspected ? MayBeYolo(*first.catalog) : false);
  if (view_inputs.inputs.size() == 1 && first.folder.empty() && first.top.id == kRootEntry &&
      !view_inputs.recipe.HasSteps() && !first.unexpanded && !needs_labels) {
    const Recipe::Source& source = view_inputs.recipe.sources.front();
    // An export is reached with other settings than its files are.
    const bool is_export = !source.uri.starts_with(kViewScheme) && ViewDescription::Of(*first.catalog).ok();
    return LoadedTree{first.catalog, first.origins,
                      source.live || is_export || view_inputs.recipe.Unpacks() ? "" : source.uri};
  }
  FEEDFS_ASSIGN(const Fd file, OpenScratch(config));
  FEEDFS_TRY(MakeView(std::move(view_inputs), file));
  FEEDFS_ASSIGN(const std::shared_ptr<Catalog> view, Catalog::Open(file));
  return LoadedTree{view, view->info().origins};
}

}  // namespace

Result<std::unique_ptr<Dataset>> Dataset::Load(Recipe recipe, const DatasetConfig& config,
                                               const Catalog* previous) {
  std::unique_ptr<Dataset> dataset(new Dataset(config));
  FEEDFS_ASSIGN(ViewInputs view_inputs,
                GatherViewInputs(std::move(recipe), config, previous, dataset->sources_));
  dataset->kept_.recipe = view_inputs.recipe;
  FEEDFS_ASSIGN(dataset->loaded_, LoadTree(std::move(view_inputs), config));
  dataset->kept_.uri = dataset->loaded_.uri;
  dataset->kept_.origins = dataset->loaded_.origins;
  return dataset;
}

Result<std::unique_ptr<Dataset>> Dataset::Inherit(DatasetConfig config, Handover& handover,
                                                  Duration time_for_cache) {
  config.resumes_within = time_for_cache;
  config.source_options.had_access = true;
  std::unique_ptr<Dataset> dataset(new Dataset(config));
  const KeptRoot& kept = dataset->kept_ = KeptRoot::Inherit(handover).value();
  dataset->inherited_ = InheritTrees(handover);
  FEEDFS_ASSIGN(const std::shared_ptr<Catalog> catalog,
                Catalog::Open(dataset->inherited_.at(kept.slot).file));
  dataset->inherited_.erase(kept.slot);
  dataset->loaded_ = {catalog, kept.origins, kept.uri};
  for (auto& [slot, tree] : dataset->inherited_) {
    if (!tree.has_name || !IsIn(tree.view_name, kept.new_views)) continue;
    tree.has_name = false;
    KeepTree(handover, slot, tree);
  }
  return dataset;
}

Status Dataset::Start(ClusterNode node, Handover& handover) {
  FEEDFS_ASSIGN(const std::vector<uint32_t> numbers,
                OpenOrigins(loaded_.origins, config_.source_options, sources_));
  loaded_.catalog->NumberSources(numbers);
  std::vector<MountedViews::Reach> reaches;
  const auto reach = [&](const Origin& reached, const Origin& stored, uint32_t number) {
    for (const Origin& origin : {reached, stored})
      reaches.push_back({origin, number, sources_[number].address()});
  };
  for (size_t i = 0; i < numbers.size(); ++i)
    reach(loaded_.origins[i], catalog().info().origins.at(i), numbers[i]);
  for (const auto& [reached, stored] : kept_.earlier_origins) {
    // If it is out of reach by now, that is for the trees that need it to tell.
    const Result<std::vector<uint32_t>> earlier = OpenOrigins({reached}, config_.source_options, sources_);
    if (earlier.ok()) reach(reached, stored, earlier->front());
  }

  FEEDFS_ASSIGN(data_path_, DataPath::Start(config_, sources_, numbers, catalog().info().cached_size != 0));
  root_ = std::make_shared<Tree>(loaded_, "", *data_path_->fetcher, node);
  KeepTree(handover, root_slot(), {}, catalog().file().get());
  kept_.Keep(handover);
  const Result<ViewStore> store = ViewStore::Locate(config_.data_dir);
  views_ =
      std::make_unique<MountedViews>(store.ok() ? std::optional(*store) : std::nullopt, std::move(reaches),
                                     *data_path_->fetcher, node, handover, root_slot());
  for (const auto& [slot, tree] : std::exchange(inherited_, {})) views_->Inherit(slot, tree);
  return {};
}

void Dataset::NoteShown(Handover& handover) {
  kept_.is_new = false;
  kept_.new_views.clear();
  kept_.Keep(handover);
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
    FEEDFS_ASSIGN(tree, views_->Open(slot));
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
