// The files of segments. ID.data holds the bytes; ID.toc, the table of contents, says whose they are.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file.h"
#include "base/sharded.h"
#include "cache/disk/segment.h"

namespace feedfs {

struct TableOfContents {
  Segment segment;  // With the size and time of its files.
  std::vector<Extent> extents;
};

// A table of contents is a header and then any number of runs of extents, each checksummed by itself.
std::string EncodeTocHeader(const CacheOwner& owner);
std::string EncodeTocRun(std::span<const Extent> extents);
// Of extents that have no checksums yet.
uint64_t MostTocRunSize(std::span<const Extent> extents);

bool IsRemoved(const Fd& file);

// Thread-safe.
class SegmentFiles {
 public:
  // It keeps up to `most_open` descriptors.
  SegmentFiles(std::string directory, size_t most_open)
      : directory_(std::move(directory)), most_open_(most_open) {}

  std::string DataPath(SegmentId id) const;
  std::string TocPath(SegmentId id) const;
  // Whether their folder does.
  bool Exists() const;
  // The segments that have either file.
  std::vector<SegmentId> List() const;
  bool HasData(SegmentId id) const;
  // As much as is intact. None if even the header is lost.
  std::optional<TableOfContents> ReadToc(SegmentId id) const;
  // Its space returns to the disk at once, even if other processes have it open.
  void Remove(SegmentId id);

  // A shared descriptor for reading the data.
  Result<std::shared_ptr<const Fd>> OpenData(SegmentId id, bool direct = false);
  // Closes segments that others have removed. Each call looks at the next few hundred. For one thread.
  void CloseRemoved();

 private:
  struct alignas(kCacheLine) Shard {
    Mutex mutex;
    // Those for reading through the page cache, and past it.
    std::array<std::unordered_map<SegmentId, std::shared_ptr<const Fd>>, 2> open GUARDED_BY(mutex);
  };

  void Close(SegmentId id);

  const std::string directory_;
  const size_t most_open_;
  std::atomic<size_t> open_count_ = 0;
  Sharded<Shard> shards_;
  size_t turn_ = 0;
};

}  // namespace feedfs
