// Opening, closing and reading the disk cache. Writing to it is in disk_cache_write.cpp.
#include "cache/disk/disk_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "cache/disk/recovery.h"

namespace feedfs {
namespace {

// Smaller reads share their pages with neighbours, which are worth keeping.
constexpr uint64_t kDropPagesFrom = 16 * kKiB;
// For this long after WillRead, reads look for the pages that it brought.
constexpr Duration kReadAheadLasts = 10s;
constexpr size_t kExtentsPerVerifyStep = 1 << 16;

}  // namespace

DiskCache::DiskCache(DiskCacheOptions options, Fd directory, CacheLocks locks)
    : options_(std::move(options)),
      directory_(std::move(directory)),
      index_path_(directory_.ProcPath() + "/index"),
      locks_(std::move(locks)),
      files_(directory_.ProcPath() + "/segments", options_.most_open_files) {}

Result<std::unique_ptr<DiskCache>> DiskCache::Open(DiskCacheOptions options) {
  FEEDFS_TRY(MakeDirectories(options.directory + "/segments"));
  FEEDFS_ASSIGN(Fd directory, OpenFile(options.directory, O_RDONLY | O_DIRECTORY));
  const TimePoint deadline =
      options.resumes_within ? Clock::now() + *options.resumes_within : TimePoint::max();
  FEEDFS_ASSIGN(CacheLocks locks, CacheLocks::Join(options.directory + "/users", deadline));
  std::unique_ptr<DiskCache> cache(new DiskCache(std::move(options), std::move(directory), std::move(locks)));
  const Status opened = cache->Checked(cache->OpenIndex(deadline));
  // Other daemons notice that the index is gone.
  if (opened.code() == Code::kCorrupt) RemoveIndex(cache->index_path_);
  FEEDFS_TRY(opened);
  cache->locks_.ReleaseGate();
  return cache;
}

Status DiskCache::OpenIndex(TimePoint deadline) {
  const bool alone = locks_.IsAlone();
  if (!alone && access(index_path_.c_str(), F_OK) != 0)
    return UnavailableError("its other users have yet to let go of a damaged index");
  FEEDFS_ASSIGN(index_, alone ? RecoverIndex(index_path_, files_, deadline) : CacheIndex::Open(index_path_));
  if (!options_.dataset) return {};
  FEEDFS_ASSIGN(const bool shrunk, ApplyLimit());
  if (shrunk && alone) {
    // LMDB never gives space back, and the index of a larger cache could fill this one.
    index_.reset();
    FEEDFS_ASSIGN(index_, RebuildIndex(index_path_, files_, deadline));
    FEEDFS_TRY(ApplyLimit().status());
  }
  locks_.MarkMounted(options_.dataset->id);
  return {};
}

// NOLINTNEXTLINE(bugprone-exception-escape): a Result is only opened once it is known to be ok.
DiskCache::~DiskCache() {
  if (!index_) return;
  const Lock writing(writing_);
  (void)FlushUpdates(SIZE_MAX);
  const bool last = locks_.TakeGate().ok() && locks_.IsAlone();
  const bool empty = Segments().empty();
  const bool sound = CheckHealth().ok();
  const bool ours = index_->IsInPlace();
  index_.reset();
  // Its other users take the removal for a sign to let go too.
  if (ours && (!sound || (last && empty))) RemoveIndex(index_path_);
  if (sound && last && !empty) SealIndex(index_path_);
}

Status DiskCache::CheckHealth() const {
  if (!index_->IsInPlace() || !files_.Exists()) return CorruptError("its index or its folder was removed");
  if (index_suspect_ || !index_->IsIntact()) return CorruptError("its index is damaged");
  return {};
}

Status DiskCache::Checked(Status status) {
  if (status.code() == Code::kCorrupt) index_suspect_ = true;
  return status;
}

std::vector<Extent> DiskCache::Find(const ObjectId& object, ByteRange range) {
  while (true) {
    const uint64_t repairs = repairs_;
    std::vector<Extent> extents;
    {
      CacheIndex::Txn txn = index_->Read();
      extents = txn.Find(object, range);
      (void)Checked(txn.status());
    }
    if (!has_repairs_ && repairs == repairs_) return extents;
    Lock lock(mutex_);
    moved_.wait_until(lock, move_overdue_, [&]() REQUIRES(mutex_) { return !moving_.contains(object); });
    // An update that was flushed meanwhile is neither pending nor in this transaction.
    if (repairs != repairs_) continue;
    std::erase_if(extents, [&](const Extent& extent) REQUIRES(mutex_) {
      return damaged_.contains({extent.segment, extent.position}) || lost_.contains(extent.segment);
    });
    return extents;
  }
}

void DiskCache::NoteRepairs(bool repaired) {
  if (repaired) ++repairs_;
  has_repairs_ = !damaged_.empty() || !lost_.empty() || !moving_.empty();
}

void DiskCache::MarkUsed(std::span<const Extent> extents) {
  const WallTime now = extents.empty() ? 0 : WallNow();
  for (const Extent& extent : extents) uses_.Note(extent.segment, now);
}

std::optional<DiskRead> DiskCache::PlanRead(const Extent& extent, ByteRange part) {
  const ByteRange pieces = extent.PiecesAround(part);
  // The kernel keeps what the mount serves, so it need not keep these pages too. A direct read spares it from
  // making, copying and dropping them.
  DiskRead read{.position = extent.PositionOf(pieces.begin),
                .size = pieces.size(),
                .once = part.size() >= kDropPagesFrom};
  read.direct = read.once && has_direct_io_ && Clock::now() - last_will_read_.load() >= kReadAheadLasts;
  Result<std::shared_ptr<const Fd>> file = files_.OpenData(extent.segment, read.direct);
  if (file.status().cause().second == EINVAL) has_direct_io_ = false;
  if (!file.ok()) return std::nullopt;
  read.file = *std::move(file);
  if (read.direct) {
    read.skipped = read.position % kDiskBlock;
    read.position -= read.skipped;
    read.size = RoundUp(read.skipped + read.size, kDiskBlock);
  }
  return read;
}

bool DiskCache::Accept(const Extent& extent, ByteRange part, const DiskRead& read, const char* buffer,
                       int error) {
  if (error == EINVAL) has_direct_io_ = false;
  if (error != 0) return false;
  if (read.once && !read.direct)
    posix_fadvise(read.file->get(), static_cast<off_t>(read.position), static_cast<off_t>(read.size),
                  POSIX_FADV_DONTNEED);
  const ByteRange pieces = extent.PiecesAround(part);
  return extent.Matches(pieces.begin, {buffer + read.skipped, pieces.size()});
}

bool DiskCache::Read(const Extent& extent, ByteRange pieces, std::span<char> buffer) {
  const auto file = files_.OpenData(extent.segment);
  DiskRead plain{.position = extent.PositionOf(pieces.begin),
                 .size = buffer.size(),
                 .once = buffer.size() >= kDropPagesFrom};
  if (file.ok()) plain.file = *file;
  const Status read = file.ok() ? ReadAt(**file, plain.position, buffer) : file.status();
  if (read.ok() && Accept(extent, pieces, plain, buffer.data(), 0)) return true;
  // A file that is gone may just have been evicted, and running out of descriptors says nothing of the data.
  if (file.ok() && !IsRemoved(**file)) ++damaged_extents_;
  const Lock lock(mutex_);
  if (read.ok()) {
    damaged_.emplace(std::pair(extent.segment, extent.position), extent);
  } else if (file.ok() || read.code() == Code::kNotFound) {
    lost_.insert(extent.segment);
  }
  NoteRepairs(false);
  return false;
}

void DiskCache::WillRead(const Extent& extent, ByteRange range) {
  last_will_read_ = Clock::now();
  const ByteRange pieces = extent.PiecesAround(range.Intersect(extent.range));
  if (const auto file = files_.OpenData(extent.segment); file.ok()) {
    posix_fadvise((*file)->get(), static_cast<off_t>(extent.PositionOf(pieces.begin)),
                  static_cast<off_t>(pieces.size()), POSIX_FADV_WILLNEED);
  }
}

std::vector<Segment> DiskCache::Segments() { return index_->Read().Segments(); }

Result<VerifyReport> DiskCache::Verify(const std::function<void(const VerifyReport&)>& progress) {
  VerifyReport report;
  TimePoint checked_at = Clock::now();
  std::vector<char> buffer(kMaxExtentSize);
  for (std::string key;;) {
    std::vector<Extent> extents;
    {
      CacheIndex::Txn txn = index_->Read();
      extents = txn.ExtentsAfter(key, kExtentsPerVerifyStep);
      FEEDFS_TRY(Checked(txn.status()));
    }
    if (extents.empty()) break;
    key = extents.back().Key();
    std::ranges::sort(extents, {},
                      [](const Extent& extent) { return std::pair(extent.segment, extent.position); });
    for (const Extent& extent : extents) {
      // Mounts wait for all to let go of an index that is lost.
      if (Clock::now() - checked_at > 1s) {
        FEEDFS_TRY(CheckHealth());
        checked_at = Clock::now();
      }
      const bool sound = Read(extent, extent.range, std::span(buffer).first(extent.range.size()));
      const bool evicted_meanwhile = !sound && !index_->Read().GetSegment(extent.segment);
      if (evicted_meanwhile) continue;
      report.bytes += extent.range.size();
      if (!sound) report.damaged_bytes += extent.range.size();
      progress(report);
    }
  }
  const Lock writing(writing_);
  FEEDFS_TRY(FlushUpdates(0));
  return report;
}

}  // namespace feedfs
