// Compares a snapshot with a new listing of its sources.
#include "base/progress.h"
#include "cache/cache_directory.h"
#include "catalog/listing_store.h"
#include "check/subject.h"

namespace feedfs {
namespace {

// Null if there is nothing there any more.
Result<std::unique_ptr<Catalog>> ListAnew(const Origin& origin, const DatasetConfig& config) {
  SourceSet sources;
  FEEDFS_ASSIGN(const std::vector<uint32_t> numbers, OpenOrigins({origin}, config.source_options, sources));
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(config.cache_dirs));
  FEEDFS_TRY(cache.Prepare());
  Progress progress("listing");
  const ListingOptions options{.keep_junk = true,
                               .progress = [&](uint64_t objects) { progress.Count(objects, "object"); }};
  Result<Snapshot> snapshot = ListingStore(cache.listings()).Load(sources[numbers.front()], options);
  if (snapshot.status().code() == Code::kNotFound) return std::unique_ptr<Catalog>();
  FEEDFS_TRY(snapshot.status());
  return std::move(snapshot->catalog);
}

Result<Entry> FindByKey(const Catalog* listing, std::string_view key) {
  if (listing == nullptr || !key.starts_with(listing->info().origins.front().root)) return NotFoundError("");
  return listing->Resolve(key.substr(listing->info().origins.front().root.size()));
}

}  // namespace

Status FindStaleFiles(Subject& subject, const DatasetConfig& config) {
  const Catalog& tree = *subject.tree.catalog;
  for (uint32_t origin = 0; origin < subject.tree.origins.size(); ++origin) {
    FEEDFS_ASSIGN(const std::unique_ptr<Catalog> listing, ListAnew(subject.tree.origins[origin], config));
    FileId next = 0;
    Status status;
    FEEDFS_TRY(tree.ForEachFile(kRootEntry, tree.root().end, [&](const Entry& file, std::string_view path) {
      const FileId number = next++;
      if (file.origin != origin || file.is_inline) return true;
      const ObjectRef object = tree.ObjectOf(file, path);
      const Result<Entry> now = FindByKey(listing.get(), object.key);
      if (!now.ok() && now.status().code() != Code::kNotFound) return (status = now.status()).ok();
      const bool is_gone = !now.ok() || now->is_folder;
      if (!is_gone && now->size == object.size &&
          WithoutCommit(now->version) == WithoutCommit(object.version))
        return true;
      subject.is_stale[number] = true;
      subject.Add(is_gone ? Problem::kGone : Problem::kChanged, number,
                  fmt::format("{} has been {} since the snapshot", file.member.empty() ? "it" : "its archive",
                              is_gone ? "deleted" : "overwritten"));
      return true;
    }));
    FEEDFS_TRY(status);
  }
  return {};
}

}  // namespace feedfs
