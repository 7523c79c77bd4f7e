// The LMDB file in which every process that uses a cache finds its extents and counts its space.
// It is derived data: the segments' tables of contents can rebuild it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/lmdb.h"
#include "cache/disk/extent.h"
#include "cache/disk/segment.h"

namespace feedfs {

class CacheIndex {
 public:
  // Creates the file if it is missing.
  static Result<CacheIndex> Open(const std::string& path);
  bool IsInPlace() const { return env_.IsInPlace(); }
  bool IsIntact() const { return env_.IsIntact(); }
  void ReapReaders() const { env_.ReapReaders(); }

  // As with lmdb::Txn, the first failure sticks. A write transaction excludes the writers of all processes.
  class Txn {
   public:
    Txn(const CacheIndex& index, lmdb::Txn::Mode mode) : index_(index), txn_(index.env_, mode) {}

    // The extents that overlap `range`, in order. They may overlap each other, but none contains another.
    std::vector<Extent> Find(const ObjectId& object, ByteRange range);
    // Up to `count` extents whose keys follow `key`.
    std::vector<Extent> ExtentsAfter(const std::string& key, size_t count);
    // Replaces the extents that it contains, and is ignored if a larger one contains it.
    void Add(const Extent& extent);
    // Does nothing if the range is by now held elsewhere.
    void Remove(const Extent& extent);

    std::vector<Segment> Segments();
    std::optional<Segment> GetSegment(SegmentId id);
    void PutSegment(const Segment& segment);
    // Its extents are no longer found, even those that are not removed.
    void RemoveSegment(SegmentId id);
    uint64_t SegmentBytes() { return GetNumber("segment bytes"); }

    uint64_t Limit() { return GetNumber("limit"); }
    void SetLimit(uint64_t limit) { PutNumber("limit", limit); }
    // DiskCacheOptions::other_bytes, as the latest mount found it.
    uint64_t OtherBytes() { return GetNumber("other bytes"); }
    void SetOtherBytes(uint64_t bytes) { PutNumber("other bytes", bytes); }

    Status Commit() { return txn_.Commit(); }
    const Status& status() const { return txn_.status(); }

   private:
    std::vector<Extent> Overlapping(const ObjectId& object, ByteRange range);
    bool HasSegment(SegmentId id);
    uint64_t GetNumber(std::string_view name);
    void PutNumber(std::string_view name, uint64_t value);

    const CacheIndex& index_;
    lmdb::Txn txn_;
  };

  Txn Read() const { return {*this, lmdb::Txn::Mode::kRead}; }
  Txn Write() const { return {*this, lmdb::Txn::Mode::kWrite}; }

 private:
  lmdb::Env env_;
  lmdb::Table extents_ = 0;
  lmdb::Table segments_ = 0;
  lmdb::Table numbers_ = 0;
};

}  // namespace feedfs
