#include "cli/snapshot.h"

#include <sys/statvfs.h>

#include "cache/cache_directory.h"

namespace feedfs {
namespace {

// Beside the listings, or in memory if that disk is about full.
Result<Fd> OpenScratch(const SnapshotArguments& arguments) {
  constexpr uint64_t kAmpleRoom = 4 * kGiB;
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(arguments.cache_dir));
  FEEDFS_TRY(cache.Prepare());
  if (struct statvfs disk{};
      statvfs(cache.root.c_str(), &disk) == 0 && disk.f_bavail * disk.f_frsize > kAmpleRoom) {
    if (Result<Fd> file = OpenScratchFile(cache.listings()); file.ok()) return file;
  }
  return OpenScratchFile("");
}

}  // namespace

Result<ShownTree> LoadTree(Recipe recipe, const SnapshotArguments& arguments, SourceSet& opened) {
  FEEDFS_ASSIGN(Ingredients ingredients, GatherIngredients(std::move(recipe), arguments, nullptr, opened));
  const Input& first = ingredients.inputs.front();
  if (ingredients.inputs.size() == 1 && first.folder.empty() && first.top.id == kRootEntry &&
      !ingredients.recipe.HasSteps()) {
    const Recipe::Source& source = ingredients.recipe.sources.front();
    return ShownTree{first.catalog, first.origins, source.live ? "" : source.spelling};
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
