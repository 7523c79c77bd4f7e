#include "dataset/snapshot.h"

#include "dataset/fetching.h"

namespace feedfs {
Result<ShownTree> LoadTree(Recipe recipe, const SnapshotArguments& arguments, SourceSet& opened) {
  FEEDFS_ASSIGN(Ingredients ingredients, GatherIngredients(std::move(recipe), arguments, nullptr, opened));
  const Input& first = ingredients.inputs.front();
  if (ingredients.inputs.size() == 1 && first.folder.empty() && first.top.id == kRootEntry &&
      !ingredients.recipe.HasSteps() && !first.unexpanded) {
    const Recipe::Source& source = ingredients.recipe.sources.front();
    // An export is reached with other settings than its files are.
    const bool is_export =
        !source.spelling.starts_with(kViewScheme) && ViewDescription::Of(*first.catalog).ok();
    return ShownTree{
        first.catalog, first.origins,
        source.live || is_export || ingredients.recipe.expand != Recipe::Expand::kNo ? "" : source.spelling};
  }
  FEEDFS_ASSIGN(const Fd file, OpenScratch(arguments));
  FEEDFS_TRY(MakeView(std::move(ingredients), file));
  FEEDFS_ASSIGN(const std::shared_ptr<Catalog> view, Catalog::Open(file));
  return ShownTree{view, view->info().origins};
}

Status NothingIsLeft() {
  return {Code::kInvalid,
          "no file is left; loosen --where or raise --sample ('feedfs ls' takes the same flags, for trying "
          "them)"};
}

}  // namespace feedfs
