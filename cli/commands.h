// The commands, and their arguments once parsed. Results go to stdout; progress and notices to stderr.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/source.h"
#include "cache/fetcher.h"

namespace feedfs {

// What it takes to get a source's snapshot.
struct SnapshotArguments {
  std::string source;
  SourceOptions source_options;
  std::string cache_dir;
  Duration max_age{};
  bool keep_junk = false;
};

struct MountArguments {
  SnapshotArguments snapshot;
  std::string point;
  std::vector<std::string> options;
  bool foreground = false;
  bool allow_other = false;
  std::optional<uint64_t> cache_size;
  int max_requests = FetcherOptions().max_requests;
  uint64_t buffer_size = FetcherOptions().memory;
};

struct UnmountArguments {
  std::string point;
  bool lazy = false;
};

struct StatusArguments {
  std::optional<std::string> point;
  bool json = false;
};

struct ListArguments {
  SnapshotArguments snapshot;
  bool json = false;
  bool null = false;
  bool left_out = false;
};

struct CacheArguments {
  std::string cache_dir;
  bool json = false;
  std::optional<std::string> source;
};

Status RunMount(const MountArguments& arguments);
Status RunUnmount(const UnmountArguments& arguments);
Status RunStatus(const StatusArguments& arguments);
Status RunList(const ListArguments& arguments);
Status RunWarm(const std::vector<std::string>& paths);
Status RunCacheList(const CacheArguments& arguments);
Status RunCacheVerify(const CacheArguments& arguments);
Status RunCacheClear(const CacheArguments& arguments);

}  // namespace feedfs
