// The files of segments. ID.data holds the bytes; ID.toc, the table of contents, says whose they are.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/mutex.h"
#include "cache/disk/segment.h"

namespace feedfs {

struct TableOfContents {
  Segment segment;  // With the size and time of its files.
  std::vector<Extent> extents;
};

// A table of contents is a header and then any number of runs of extents, each checksummed by itself.
std::string EncodeTocHeader(const CacheOwner& owner);
std::string EncodeTocRun(std::span<const Extent> extents);

// Thread-safe.
class SegmentFiles {
 public:
  explicit SegmentFiles(std::string directory) : directory_(std::move(directory)) {}

  std::string DataPath(SegmentId id) const;
  std::string TocPath(SegmentId id) const;
  // The segments that have either file.
  // Whether their folder does.
  bool Exists() const;
  std::vector<SegmentId> List() const;
  bool HasData(SegmentId id) const;
  // As much as is intact. None if even the header is lost.
  std::optional<TableOfContents> ReadToc(SegmentId id) const;
  void Remove(SegmentId id);

  // A shared descriptor for reading the data.
  Result<std::shared_ptr<const Fd>> OpenData(SegmentId id, bool direct = false);
  // Closes the segments that other processes evicted, so that their space returns to the disk.
  void CloseRemoved();

 private:
  const std::string directory_;
  Mutex mutex_;
  std::map<std::pair<SegmentId, bool>, std::shared_ptr<const Fd>> open_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
