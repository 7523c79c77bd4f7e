// Appends extents to one new segment. It writes past the page cache where the filesystem allows, since the
// kernel already keeps what the mount serves. One thread at a time.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "cache/disk/segment_files.h"

namespace feedfs {

struct NewExtent {
  ObjectId object;
  uint64_t offset = 0;
  std::string_view bytes;  // From 1 to kMaxExtentSize. Whole, aligned disk blocks are written without a copy.
};

class SegmentWriter {
 public:
  // Picks an id. The files are created by the first Write.
  SegmentWriter(const SegmentFiles& files, const CacheOwner& owner);

  // Extents that have been given their places.
  struct Batch {
    std::span<const NewExtent> contents;
    std::vector<Extent> extents;
    uint64_t data_size = 0;
    uint64_t segment_bytes = 0;  // What the segment's files will take on disk once this is written.
  };
  Batch Prepare(std::span<const NewExtent> contents) const;
  // Adds the checksums. After a failure the segment keeps what it had, but must not be written to again.
  Status Write(Batch& batch);

  void NoteFailure() { has_failed_ = true; }
  bool has_failed() const { return has_failed_; }
  SegmentId id() const { return id_; }
  uint64_t data_size() const { return data_size_; }

 private:
  Status Create();
  Status WriteData(Batch& batch);

  const SegmentFiles& files_;
  const SegmentId id_;
  const std::string toc_header_;
  Fd data_;
  Fd toc_;
  uint64_t data_size_ = 0;
  uint64_t toc_size_ = 0;
  bool has_failed_ = false;
};

}  // namespace feedfs
