// feedfs cache ls, verify and clear. All three are safe beside running mounts.
#include <unistd.h>

#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "dataset/cache_contents.h"

namespace feedfs {
namespace {

using Json = nlohmann::ordered_json;

}  // namespace

Status RunCacheList(const CacheArguments& arguments) {
  FEEDFS_ASSIGN(const CacheContents contents, CacheContents::Open(arguments.cache_dirs));
  uint64_t total = 0;
  const std::map<std::string, CacheContents::Usage> sources = contents.BySource(total);

  if (arguments.json) {
    Json report = {
        {"directory", contents.directories.front().root}, {"used_bytes", total}, {"sources", Json::array()}};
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
  fmt::print("{} in {}\n", FormatSize(total), Printable(RootsOf(contents.directories)));
  return {};
}

Status RunCacheVerify(const CacheArguments& arguments) {
  FEEDFS_ASSIGN(const CacheContents contents, CacheContents::Open(arguments.cache_dirs));
  uint64_t damaged_listings = 0;
  FEEDFS_ASSIGN(const VerifyReport report, contents.Verify(damaged_listings));
  const bool sound = report.damaged_bytes == 0 && damaged_listings == 0;
  fmt::print("Checked {} of data and {}{}.\n", FormatSize(report.bytes),
             FormatCount(contents.listings.size(), "listing"), sound ? ": all sound" : "");
  if (sound) return {};
  return CorruptError(
      "{} of data and {} were damaged; they have been dropped, and will be downloaded again when needed",
      FormatSize(report.damaged_bytes), FormatCount(damaged_listings, "listing"));
}

Status RunCacheClear(const CacheArguments& arguments) {
  FEEDFS_ASSIGN(const CacheContents contents, CacheContents::Open(arguments.cache_dirs));
  FEEDFS_ASSIGN(const uint64_t freed, contents.Clear(arguments.source));
  fmt::print("Freed {} in {}.\n", FormatSize(freed), Printable(RootsOf(contents.directories)));
  return {};
}

}  // namespace feedfs
