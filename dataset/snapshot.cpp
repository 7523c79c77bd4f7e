#include "dataset/snapshot.h"

#include "dataset/fetching.h"

namespace feedfs {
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

Status NothingIsLeft() {
  return {Code::kInvalid,
          "no file is left; loosen --where or raise --sample ('feedfs ls' takes the same flags, for trying "
          "them)"};
}

}  // namespace feedfs
