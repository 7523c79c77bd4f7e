#include "dataset/cache_contents.h"

#include <unistd.h>

#include "base/progress.h"

namespace feedfs {
namespace {

// The name under which SOURCE is stored, found without the credentials that opening it would take.
std::string StoredName(const std::string& uri) {
  const Result<std::unique_ptr<Source>> source = OpenSource(uri, {.offline = true});
  return source.ok() ? (*source)->name() : uri;
}

}  // namespace

Result<CacheContents> CacheContents::Open(const std::vector<std::string>& cache_dirs) {
  CacheContents contents;
  FEEDFS_ASSIGN(contents.directories, CacheDirectory::LocateAll(cache_dirs));
  for (const CacheDirectory& cache : contents.directories) {
    if (access(cache.blocks().c_str(), F_OK) == 0) {
      FEEDFS_TRY(cache.Prepare());
      FEEDFS_ASSIGN(contents.disks.emplace_back(),
                    DiskCache::Open({.directory = cache.blocks()})
                        .Wrap("cannot open the cache in " + cache.root + ": ", "; it is safe to delete"));
    }
    std::ranges::move(ListingStore(cache.listings()).List(), std::back_inserter(contents.listings));
    std::ranges::move(ListIndexes(cache.indexes()), std::back_inserter(contents.indexes));
  }
  return contents;
}

std::vector<Segment> CacheContents::Segments() const {
  std::vector<Segment> segments;
  for (const auto& disk : disks) std::ranges::move(disk->Segments(), std::back_inserter(segments));
  return segments;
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
  uint64_t total = 0;
  for (const Segment& segment : Segments()) total += segment.bytes;
  Progress progress("verifying");
  for (const auto& disk : disks) {
    FEEDFS_ASSIGN(const VerifyReport more, disk->Verify([&](const VerifyReport& so_far) {
      progress.Bytes(report.bytes + so_far.bytes, total);
    }));
    report = {report.bytes + more.bytes, report.damaged_bytes + more.damaged_bytes};
  }
  for (const StoredListing& listing : listings) {
    if (!listing.catalog && unlink(listing.path.c_str()) == 0) ++damaged_listings;
  }
  return report;
}

Result<uint64_t> CacheContents::Clear(const std::optional<std::string>& source) const {
  const std::string name = source ? StoredName(*source) : "";
  uint64_t freed = 0;
  for (const auto& disk : disks) {
    FEEDFS_ASSIGN(const uint64_t cleared,
                  disk->Clear([&](const Segment& segment) { return !source || segment.owner.name == name; }));
    freed += cleared;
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
