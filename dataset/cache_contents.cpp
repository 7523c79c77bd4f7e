#include "dataset/cache_contents.h"

#include <unistd.h>

#include "base/progress.h"
#include "cache/cache_directory.h"

namespace feedfs {
namespace {

// The name under which SOURCE is stored, found without the credentials that opening it would take.
std::string StoredName(const std::string& uri) {
  const Result<std::unique_ptr<Source>> source = OpenSource(uri, {.offline = true});
  return source.ok() ? (*source)->name() : uri;
}

}  // namespace

Result<CacheContents> CacheContents::Open(const std::string& cache_dir) {
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(cache_dir));
  CacheContents contents{.root = cache.root};
  if (access(cache.blocks().c_str(), F_OK) == 0) {
    FEEDFS_TRY(cache.Prepare());
    FEEDFS_ASSIGN(contents.disk,
                  DiskCache::Open({.directory = cache.blocks()})
                      .Wrap("cannot open the cache in " + cache.root + ": ", "; it is safe to delete"));
  }
  contents.listings = ListingStore(cache.listings()).List();
  contents.indexes = ListIndexes(cache.indexes());
  return contents;
}

std::map<std::string, CacheContents::Usage> CacheContents::BySource(uint64_t& total) const {
  std::map<std::string, Usage> sources;
  for (const Segment& segment : Segments()) {
    Usage& usage = sources[segment.owner.name];
    usage.cached_bytes += segment.bytes;
    usage.last_used = std::max(usage.last_used, segment.last_used);
    total += segment.bytes;
  }
  for (const StoredListing& listing : listings) {
    total += listing.bytes;
    if (!listing.catalog) continue;
    Usage& usage = sources[listing.catalog->info().source];
    usage.listing_bytes += listing.bytes;
    usage.data_bytes = listing.catalog->root().size;
    usage.last_used = std::max(usage.last_used, listing.catalog->info().listed_at);
  }

  for (const StoredIndex& index : indexes) {
    total += index.bytes;
    if (!index.source.empty()) sources[index.source].listing_bytes += index.bytes;
  }
  return sources;
}

Result<VerifyReport> CacheContents::Verify(uint64_t& damaged_listings) const {
  VerifyReport report;
  if (disk) {
    uint64_t total = 0;
    for (const Segment& segment : Segments()) total += segment.bytes;
    Progress progress("verifying");
    FEEDFS_ASSIGN(report,
                  disk->Verify([&](const VerifyReport& so_far) { progress.Bytes(so_far.bytes, total); }));
  }
  for (const StoredListing& listing : listings) {
    if (!listing.catalog && unlink(listing.path.c_str()) == 0) ++damaged_listings;
  }
  return report;
}

Result<uint64_t> CacheContents::Clear(const std::optional<std::string>& source) const {
  const std::string name = source ? StoredName(*source) : "";
  uint64_t freed = 0;
  if (disk) {
    FEEDFS_ASSIGN(freed,
                  disk->Clear([&](const Segment& segment) { return !source || segment.owner.name == name; }));
  }
  for (const StoredListing& listing : listings) {
    const bool chosen = !source || (listing.catalog && listing.catalog->info().source == name);
    if (chosen && unlink(listing.path.c_str()) == 0) freed += listing.bytes;
  }
  for (const StoredIndex& index : indexes) {
    if ((!source || index.source == name) && unlink(index.path.c_str()) == 0) freed += index.bytes;
  }
  if (source && freed == 0)
    return NotFoundError("the cache holds nothing of {}; 'feedfs cache ls' names its sources", name);
  return freed;
}

}  // namespace feedfs
