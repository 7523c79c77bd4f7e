// What every command with a SOURCE is given, and the first things that are made of it.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "backends/source_set.h"
#include "base/limits.h"
#include "cache/fetch/fetcher.h"
#include "catalog/catalog_format.h"
#include "views/recipe.h"

namespace feedfs {

struct SharedCacheConfig {
  std::string url;
  std::string endpoint_url;
  std::string profile;
};

// What it takes to get a tree of files.
struct DatasetConfig {
  std::vector<std::string> sources;
  SourceOptions source_options;
  std::vector<std::string> header_hosts;
  std::vector<std::string> cache_dirs;
  std::string data_dir;
  std::optional<uint64_t> cache_size;
  SharedCacheConfig shared_cache;
  std::optional<int> max_requests;
  uint64_t memory = std::max(std::clamp(UsableMemory() / 4, 256 * kMiB, 2 * kGiB), UsableMemory() / 16);
  std::optional<uint64_t> buffer_size;
  Duration hedge_after = 1s;
  Duration max_age{};
  std::optional<Duration> resumes_within;  // As in DiskCacheOptions.
  Recipe recipe;                           // With no sources yet.
  std::string default_on;                  // An --on that comes before every --labels.
  std::string replaces;                    // The view that is being made, which no --exclude pattern matches.
  bool is_inspected = false;               // As in ViewInputs.

  // --memory, and what --buffer-size asks for beyond its share of that.
  uint64_t memory_budget() const { return memory + Excess(buffer_size.value_or(0), memory / 4); }
};

// Reads the files that flags name, and tells the sources of feedfs's own directories.
Status PrepareSources(DatasetConfig& config);
// Adds the sources of `origins` to `sources`, and returns their numbers.
Result<std::vector<uint32_t>> OpenOrigins(const std::vector<Origin>& origins, const SourceOptions& options,
                                          SourceSet& sources);
// For a tree that is made for the occasion: beside the listings, or in memory if that disk is about full.
Result<Fd> OpenScratch(const DatasetConfig& config);

}  // namespace feedfs
