// Writing to the disk cache, and keeping it within its limit.
//
// Space is claimed in the index before it is written, and extents are entered after. Files are removed before
// their segment is. So wherever a process dies, the count is not below what is on disk.
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <limits>

#include "cache/disk/disk_cache.h"

namespace feedfs {
namespace {

constexpr uint64_t kEverything = std::numeric_limits<uint64_t>::max();
// About what an extent adds to the index, whose pages are not full and are copied when written.
constexpr uint64_t kIndexBytesPerExtent = 200;
constexpr uint64_t kBytesPerIndexByte = 1024;  // For its checksums.

// The times of the others wait for a later second. Only other processes miss them meanwhile.
constexpr size_t kUsesPerFlush = 1024;

// The lock files, the seal and the folders.
constexpr uint64_t kFixedOverhead = 96 * kKiB;

// What the cache may still take of its disk: all that is free but a reserve.
uint64_t SpareDiskSpace(const Fd& directory) {
  struct statvfs disk {};
  if (fstatvfs(directory.get(), &disk) != 0) return 0;
  const uint64_t reserve = std::min(disk.f_blocks * disk.f_frsize / 20, kGiB);
  return Excess(disk.f_bavail * disk.f_frsize, reserve);
}

// Small enough that one eviction takes little of the cache.
uint64_t SegmentSize(uint64_t capacity) { return std::clamp(capacity / 64, 128 * kKiB, 64 * kMiB); }

uint64_t IndexBytesOf(const SegmentWriter::Batch& batch) {
  return batch.extents.size() * kIndexBytesPerExtent + batch.data_size / kBytesPerIndexByte;
}

// Asks the kernel once about each dataset.
auto MountedByOthers(const CacheLocks& locks) {
  return [&locks, known = std::make_shared<std::map<uint64_t, bool>>()](uint64_t dataset) {
    const auto [place, is_new] = known->try_emplace(dataset);
    if (is_new) place->second = locks.IsMountedByOthers(dataset);
    return place->second;
  };
}

}  // namespace

CacheUsage DiskCache::UsageIn(CacheIndex::Txn& txn) const {
  struct stat index {};
  (void)stat(index_path_.c_str(), &index);
  CacheUsage usage{.limit = txn.Limit()};
  usage.used =
      txn.SegmentBytes() + index.st_size + kFixedOverhead + std::min(txn.OtherBytes(), usage.limit / 4);
  usage.capacity = std::min(usage.limit, usage.used + SpareDiskSpace(directory_));
  return usage;
}

CacheUsage DiskCache::Usage() {
  CacheIndex::Txn txn = index_->Read();
  return UsageIn(txn);
}

// Returns whether anything had to go.
Result<bool> DiskCache::ApplyLimit() {
  CacheIndex::Txn txn = index_->Write();
  if (options_.resumes_within && txn.Limit() > 0) return false;
  txn.SetOtherBytes(options_.other_bytes);
  if (options_.limit) {
    txn.SetLimit(*options_.limit);
  } else if (!locks_.HasOtherMounts()) {
    txn.SetLimit((txn.SegmentBytes() + SpareDiskSpace(directory_)) / 2);
  }
  const CacheUsage usage = UsageIn(txn);
  // The default moves with the disk's free space, which is no reason to throw anything away before it is
  // needed.
  uint64_t excess = options_.limit ? Excess(usage.used, usage.limit) : 0;
  std::vector<Segment> segments = excess > 0 ? txn.Segments() : std::vector<Segment>();
  std::ranges::sort(segments, {}, [&](const Segment& segment) {
    return std::pair(segment.owner.id == options_.dataset->id, segment.last_used);
  });
  FEEDFS_TRY(txn.Commit());
  // One transaction each: a very large one would hold up other mounts, and take much memory.
  for (auto segment = segments.begin(); segment != segments.end() && excess > 0; ++segment) {
    CacheIndex::Txn eviction = index_->Write();
    Evict(eviction, segment->id);
    FEEDFS_TRY(eviction.Commit());
    excess = Excess(excess, segment->bytes);
  }
  return !segments.empty();
}

Victims DiskCache::FindVictims(CacheIndex::Txn& txn, Claim claim) {
  std::vector<Segment> segments = txn.Segments();
  claim.dataset = options_.dataset->id;
  claim.now = WallNow();
  const auto is_mounted_by_others = MountedByOthers(locks_);
  for (Segment& segment : segments) {
    if (const WallTime used = uses_.Of(segment.id); used != 0) {
      segment.last_used = used;
      if (!is_mounted_by_others(segment.owner.id)) segment.owner.id = claim.dataset;
    }
  }
  return retention()->ChooseVictims(std::move(segments), claim, is_mounted_by_others);
}

uint64_t DiskCache::Room(WallTime displace_before) {
  CacheIndex::Txn txn = index_->Read();
  const CacheUsage usage = UsageIn(txn);
  return Excess(
      usage.capacity + FindVictims(txn, {.bytes = kEverything, .displace_before = displace_before}).bytes,
      usage.used);
}

void DiskCache::Evict(CacheIndex::Txn& txn, SegmentId id) {
  if (const std::optional<TableOfContents> toc = files_.ReadToc(id)) {
    for (const Extent& extent : toc->extents) txn.Remove(extent);
  }
  files_.Remove(id);
  txn.RemoveSegment(id);
}

Status DiskCache::InsertInOrder(std::span<const NewExtent> extents, WallTime displace_before,
                                size_t& stored) {
  stored = 0;
  // A damaged extent must be out of the way of the bytes that replace it.
  FEEDFS_TRY(FlushUpdates(0));
  while (stored < extents.size()) {
    uint64_t segment_size = 0;
    {
      CacheIndex::Txn txn = index_->Read();
      segment_size = SegmentSize(UsageIn(txn).capacity);
      idle_writers_.remove_if([&](const SegmentWriter& idle) {
        return idle.data_size() >= segment_size || !txn.GetSegment(idle.id());
      });
    }
    if (idle_writers_.empty()) idle_writers_.emplace_front(files_, *options_.dataset);
    const auto writer = idle_writers_.begin();
    size_t end = stored;
    for (uint64_t size = writer->data_size(); end < extents.size() && size < segment_size; ++end)
      size += extents[end].bytes.size();
    busy_writers_.splice(busy_writers_.end(), idle_writers_, writer);
    const Status status = Checked(Append(*writer, extents.subspan(stored, end - stored), displace_before));
    idle_writers_.splice(idle_writers_.begin(), busy_writers_, writer);
    if (writer->has_failed()) idle_writers_.erase(writer);
    FEEDFS_TRY(status);
    stored = end;
  }
  return {};
}

Status DiskCache::Append(SegmentWriter& writer, std::span<const NewExtent> extents,
                         WallTime displace_before) {
  SegmentWriter::Batch batch = writer.Prepare(extents);
  FEEDFS_TRY(Reserve(writer.id(), batch, displace_before));
  written_since_ranking_ = true;
  unpublished_index_bytes_ += IndexBytesOf(batch);
  Status status;
  if (writes_alone_) {
    status = writer.Write(batch);
  } else {
    const Unlock unlocked(writing_);
    status = writer.Write(batch);
  }
  if (status.ok()) status = Publish(writer.id(), batch);
  unpublished_index_bytes_ -= IndexBytesOf(batch);
  if (status.ok()) return {};
  writer.NoteFailure();
  const Lock lock(mutex_);
  if (writer.data_size() == 0) lost_.insert(writer.id());
  NoteRepairs(false);
  return status;
}

std::set<SegmentId> DiskCache::OpenSegments() const {
  std::set<SegmentId> ids;
  for (const SegmentWriter& writer : idle_writers_) ids.insert(writer.id());
  for (const SegmentWriter& writer : busy_writers_) ids.insert(writer.id());
  return ids;
}

Status DiskCache::Reserve(SegmentId id, const SegmentWriter::Batch& batch, WallTime displace_before) {
  CacheIndex::Txn txn = index_->Write();
  const CacheUsage usage = UsageIn(txn);
  const uint64_t growth = Excess(batch.segment_bytes, txn.GetSegment(id).value_or(Segment()).bytes);
  const uint64_t lacking =
      Excess(usage.used + growth + IndexBytesOf(batch) + unpublished_index_bytes_, usage.capacity);
  retention()->ForgetUpcoming(id);
  if (lacking > 0) {
    const std::set<SegmentId> open = OpenSegments();
    const auto rank = [&](uint64_t bytes) {
      return FindVictims(txn, {.bytes = bytes, .displace_before = displace_before, .open_segments = open});
    };
    const auto size_if_unused = [&](SegmentId other, WallTime since) {
      const Segment segment = txn.GetSegment(other).value_or(Segment());
      return std::max(segment.last_used, uses_.Of(other)) < since ? segment.bytes : 0;
    };
    const std::optional<std::vector<SegmentId>> victims = evictions_.Take(
        lacking, {retention()->version(), displace_before}, {rank, size_if_unused, txn.SegmentBytes()});
    FEEDFS_TRY(txn.status());
    if (!victims) return NoSpaceError("the cache is full");
    for (const SegmentId victim : *victims) Evict(txn, victim);
  }
  txn.PutSegment({id, *options_.dataset, batch.segment_bytes, WallNow()});
  return txn.Commit();
}

Status DiskCache::Publish(SegmentId id, const SegmentWriter::Batch& batch) {
  CacheIndex::Txn txn = index_->Write();
  if (!txn.GetSegment(id) || !files_.HasData(id)) {
    Evict(txn, id);
    FEEDFS_TRY(txn.Commit());
    return {Code::kCancelled, "the cache was cleared meanwhile"};
  }
  for (const Extent& extent : batch.extents) txn.Add(extent);
  return txn.Commit();
}

Status DiskCache::FlushUpdates(size_t most_uses) {
  const std::vector<SegmentUses::Use> used = uses_.Next(most_uses);
  Lock lock(mutex_);
  if (used.empty() && damaged_.empty() && lost_.empty()) return {};
  // Copied, so that readers go on avoiding the damage until the index has caught up.
  const auto damaged = damaged_;
  const auto lost = lost_;
  lock.unlock();

  CacheIndex::Txn txn = index_->Write();
  for (const auto& [place, extent] : damaged) txn.Remove(extent);
  for (const SegmentId id : lost) Evict(txn, id);
  const auto is_mounted_by_others = MountedByOthers(locks_);
  for (const auto& [id, time] : used) {
    std::optional<Segment> segment = txn.GetSegment(id);
    if (!segment || !options_.dataset) continue;
    segment->last_used = std::max(segment->last_used, time);
    // Datasets overlap when one is a folder of another. Shared bytes belong to whichever is using them.
    if (!is_mounted_by_others(segment->owner.id)) segment->owner = *options_.dataset;
    txn.PutSegment(*segment);
  }
  FEEDFS_TRY(Checked(txn.Commit()));

  uses_.Forget(used);
  lock.lock();
  for (const auto& [place, extent] : damaged) damaged_.erase(place);
  for (const SegmentId id : lost) lost_.erase(id);
  NoteRepairs(!damaged.empty() || !lost.empty());
  return {};
}

void DiskCache::Maintain() {
  const Lock writing(writing_);
  (void)FlushUpdates(kUsesPerFlush);  // They stay pending if it fails.
  index_->ReapReaders();
  files_.CloseRemoved();
  idle_writers_.remove_if([&](const SegmentWriter& writer) { return !files_.HasData(writer.id()); });
  // Each keeps its segment from being evicted.
  while (busy_writers_.empty() && idle_writers_.size() > 1) idle_writers_.pop_back();
}

Result<uint64_t> DiskCache::Clear(const std::function<bool(const Segment&)>& chosen) {
  uint64_t bytes = 0;
  for (const Segment& segment : Segments()) {
    if (!chosen(segment)) continue;
    CacheIndex::Txn txn = index_->Write();  // One each, so that running mounts are not held up for long.
    Evict(txn, segment.id);
    FEEDFS_TRY(Checked(txn.Commit()));
    bytes += segment.bytes;
  }
  return bytes;
}

}  // namespace feedfs
