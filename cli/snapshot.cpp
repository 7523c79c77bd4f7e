#include "cli/snapshot.h"

#include <fmt/core.h>

#include "base/log.h"
#include "cli/progress.h"

namespace feedfs {

Result<Snapshot> LoadSnapshot(Source& source, const CacheDirectory& cache,
                              const SnapshotArguments& arguments) {
  FEEDFS_TRY(cache.Prepare());
  std::optional<Progress> progress("listing");
  const ListingOptions options{.max_age = arguments.max_age,
                               .offline = arguments.source_options.offline,
                               .keep_junk = arguments.keep_junk,
                               .progress = [&](uint64_t objects) { progress->Count(objects, "object"); }};
  FEEDFS_ASSIGN(Snapshot snapshot, ListingStore(cache.listings()).Load(source, options));
  progress.reset();

  const CatalogInfo& info = snapshot.catalog->info();
  if (snapshot.reused) LogInfo("using the listing from " + FormatAge(info.listed_at));
  for (size_t reason = 0; reason < kLeftOutTexts.size(); ++reason) {
    FEEDFS_TRY(snapshot.catalog->ForEachLeftOut(static_cast<LeftOut>(reason), [&](std::string_view path) {
      LogInfo(
          fmt::format("left out {} ({}): '{}'{}", FormatCount(info.left_out[reason], "object"),
                      kLeftOutTexts[reason].explanation, path,
                      info.left_out[reason] > 1 ? " and others, which 'feedfs ls --left-out' names" : ""));
      return false;
    }));
  }
  return snapshot;
}

}  // namespace feedfs
