// feedfs cache ls, verify and clear. All three are safe beside running mounts.
#include <fmt/core.h>
#include <unistd.h>

#include <map>
#include <nlohmann/json.hpp>

#include "archives/index_file.h"
#include "base/progress.h"
#include "base/text.h"
#include "cache/cache_directory.h"
#include "catalog/listing_store.h"
#include "cli/commands.h"
#include "cli/json_output.h"

namespace feedfs {
namespace {

using Json = nlohmann::ordered_json;

struct Contents {
  std::string root;
  std::unique_ptr<DiskCache> disk;  // Null if nothing was ever cached here.
  std::vector<StoredListing> listings;
  std::vector<StoredIndex> indexes;

  std::vector<Segment> Segments() const { return disk ? disk->Segments() : std::vector<Segment>(); }
};

Result<Contents> OpenContents(const CacheArguments& arguments) {
  FEEDFS_ASSIGN(const CacheDirectory cache, CacheDirectory::Locate(arguments.cache_dir));
  Contents contents{.root = cache.root};
  if (access(cache.blocks().c_str(), F_OK) == 0) {
    FEEDFS_TRY(cache.Prepare());
    Result<std::unique_ptr<DiskCache>> disk = DiskCache::Open({.directory = cache.blocks()});
    if (!disk.ok()) {
      return Status(disk.status().code(), fmt::format("cannot open the cache in {}: {}; it is safe to delete",
                                                      cache.root, disk.status().message()));
    }
    contents.disk = *std::move(disk);
  }
  contents.listings = ListingStore(cache.listings()).List();
  contents.indexes = ListIndexes(cache.indexes());
  return contents;
}

struct SourceUsage {
  uint64_t cached_bytes = 0;
  uint64_t listing_bytes = 0;
  uint64_t data_bytes = 0;
  WallTime last_used = 0;
};

// The name under which SOURCE is stored, found without the credentials that opening it would take.
std::string StoredName(const std::string& uri) {
  const Result<std::unique_ptr<Source>> source = OpenSource(uri, {.offline = true});
  return source.ok() ? (*source)->name() : uri;
}

}  // namespace

Status RunCacheList(const CacheArguments& arguments) {
  FEEDFS_ASSIGN(const Contents contents, OpenContents(arguments));
  std::map<std::string, SourceUsage> sources;
  uint64_t total = 0;
  for (const Segment& segment : contents.Segments()) {
    SourceUsage& usage = sources[segment.owner.name];
    usage.cached_bytes += segment.bytes;
    usage.last_used = std::max(usage.last_used, segment.last_used);
    total += segment.bytes;
  }
  for (const StoredListing& listing : contents.listings) {
    total += listing.bytes;
    if (!listing.catalog) continue;
    SourceUsage& usage = sources[listing.catalog->info().source];
    usage.listing_bytes += listing.bytes;
    usage.data_bytes = listing.catalog->root().size;
    usage.last_used = std::max(usage.last_used, listing.catalog->info().listed_at);
  }

  for (const StoredIndex& index : contents.indexes) {
    total += index.bytes;
    if (!index.source.empty()) sources[index.source].listing_bytes += index.bytes;
  }

  if (arguments.json) {
    Json report = {{"directory", contents.root}, {"used_bytes", total}, {"sources", Json::array()}};
    for (const auto& [name, usage] : sources) {
      report["sources"].push_back({{"source", name},
                                   {"cached_bytes", usage.cached_bytes},
                                   {"data_bytes", usage.data_bytes},
                                   {"listing_bytes", usage.listing_bytes},
                                   {"last_used", usage.last_used / 1000}});
    }
    PrintJson(report);
    return {};
  }
  constexpr std::string_view kRow = "{:>10}  {:>10}  {:>10}  {:<14}  {}\n";
  if (!sources.empty()) fmt::print(kRow, "CACHED", "DATA", "LISTING", "LAST USED", "SOURCE");
  for (const auto& [name, usage] : sources) {
    fmt::print(kRow, FormatSize(usage.cached_bytes), FormatSize(usage.data_bytes),
               FormatSize(usage.listing_bytes), FormatAge(usage.last_used), Printable(name));
  }
  fmt::print("{} in {}\n", FormatSize(total), Printable(contents.root));
  return {};
}

Status RunCacheVerify(const CacheArguments& arguments) {
  FEEDFS_ASSIGN(const Contents contents, OpenContents(arguments));
  VerifyReport report;
  if (contents.disk) {
    uint64_t total = 0;
    for (const Segment& segment : contents.Segments()) total += segment.bytes;
    Progress progress("verifying");
    FEEDFS_ASSIGN(report, contents.disk->Verify(
                              [&](const VerifyReport& so_far) { progress.Bytes(so_far.bytes, total); }));
  }
  uint64_t damaged_listings = 0;
  for (const StoredListing& listing : contents.listings) {
    if (!listing.catalog && unlink(listing.path.c_str()) == 0) ++damaged_listings;
  }
  const bool sound = report.damaged_bytes == 0 && damaged_listings == 0;
  fmt::print("Checked {} of data and {}{}.\n", FormatSize(report.bytes),
             FormatCount(contents.listings.size(), "listing"), sound ? ": all sound" : "");
  if (sound) return {};
  return {Code::kCorrupt,
          fmt::format("{} of data and {} were damaged; they have been dropped, and will be downloaded "
                      "again when needed",
                      FormatSize(report.damaged_bytes), FormatCount(damaged_listings, "listing"))};
}

Status RunCacheClear(const CacheArguments& arguments) {
  FEEDFS_ASSIGN(const Contents contents, OpenContents(arguments));
  const std::string name = arguments.source ? StoredName(*arguments.source) : "";
  uint64_t freed = 0;
  if (contents.disk) {
    FEEDFS_ASSIGN(freed, contents.disk->Clear([&](const Segment& segment) {
      return !arguments.source || segment.owner.name == name;
    }));
  }
  for (const StoredListing& listing : contents.listings) {
    const bool chosen = !arguments.source || (listing.catalog && listing.catalog->info().source == name);
    if (chosen && unlink(listing.path.c_str()) == 0) freed += listing.bytes;
  }
  for (const StoredIndex& index : contents.indexes) {
    if ((!arguments.source || index.source == name) && unlink(index.path.c_str()) == 0) freed += index.bytes;
  }
  if (arguments.source && freed == 0) {
    return {Code::kNotFound,
            fmt::format("the cache holds nothing of {}; 'feedfs cache ls' names its sources", name)};
  }
  fmt::print("Freed {} in {}.\n", FormatSize(freed), Printable(contents.root));
  return {};
}

}  // namespace feedfs
