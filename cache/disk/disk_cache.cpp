// Opening, closing and reading the disk cache. Writing to it is in disk_cache_write.cpp.
#include "cache/disk/disk_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "cache/disk/recovery.h"

namespace feedfs {
namespace {

// Smaller reads share their pages with neighbours, which are worth keeping.
constexpr uint64_t kDropPagesFrom = 16 * kKiB;
constexpr uint64_t kLongestDirectRead = 256 * kKiB;
// For this long after WillRead, reads look for the pages that it brought.
constexpr Duration kReadAheadLasts = 10s;
constexpr size_t kExtentsPerVerifyStep = 1 << 16;

}  // namespace

DiskCache::DiskCache(DiskCacheOptions options, Fd directory, CacheLocks locks)
    : options_(std::move(options)),
      directory_(std::move(directory)),
      index_path_(directory_.ProcPath() + "/index"),
      locks_(std::move(locks)),
      files_(directory_.ProcPath() + "/segments") {}

Result<std::unique_ptr<DiskCache>> DiskCache::Open(DiskCacheOptions options) {
  FEEDFS_TRY(MakeDirectories(options.directory + "/segments"));
  FEEDFS_ASSIGN(Fd directory, OpenFile(options.directory, O_RDONLY | O_DIRECTORY));
  FEEDFS_ASSIGN(CacheLocks locks, CacheLocks::Join(options.directory + "/users"));
  std::unique_ptr<DiskCache> cache(new DiskCache(std::move(options), std::move(directory), std::move(locks)));
  const Status opened = cache->Checked(cache->OpenIndex());
  // Other daemons notice that the index is gone.
  if (opened.code() == Code::kCorrupt) RemoveIndex(cache->index_path_);
  FEEDFS_TRY(opened);
  cache->locks_.ReleaseGate();
  return cache;
}

Status DiskCache::OpenIndex() {
  const bool alone = locks_.IsAlone();
  if (!alone && access(index_path_.c_str(), F_OK) != 0)
    return IoError("its other users have yet to let go of a damaged index");
  FEEDFS_ASSIGN(index_, alone ? RecoverIndex(index_path_, files_) : CacheIndex::Open(index_path_, false));
  // LMDB tells readers apart by process id.
  if (Status read = index_->Read().status(); !read.ok()) {
    index_.reset();
    if (read.code() == Code::kCorrupt) return read;
    return IoError("a process in another container uses it under the same process id");
  }
  if (!options_.dataset) return {};
  FEEDFS_ASSIGN(const bool shrunk, ApplyLimit());
  if (shrunk && alone) {
    // LMDB never gives space back, and the index of a larger cache could fill this one.
    index_.reset();
    FEEDFS_ASSIGN(index_, RebuildIndex(index_path_, files_));
    FEEDFS_TRY(ApplyLimit().status());
  }
  locks_.MarkMounted(options_.dataset->id);
  return {};
}

// NOLINTNEXTLINE(bugprone-exception-escape): a Result is only opened once it is known to be ok.
DiskCache::~DiskCache() {
  if (!index_) return;
  (void)FlushUpdates();
  const bool last = locks_.TakeGate().ok() && locks_.IsAlone();
  const bool empty = Segments().empty();
  const bool sound = CheckHealth().ok();
  const bool ours = index_->IsAt(index_path_);
  index_.reset();
  // Its other users take the removal for a sign to let go too.
  if (ours && (!sound || (last && empty))) RemoveIndex(index_path_);
  if (sound && last && !empty) SealIndex(index_path_);
}

Status DiskCache::CheckHealth() const {
  if (!index_->IsAt(index_path_) || !files_.Exists())
    return CorruptError("its index or its folder was removed");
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

void DiskCache::MarkUsed(std::span<const Extent> extents) {
  if (extents.empty()) return;
  const WallTime now = WallNow();
  const Lock lock(mutex_);
  for (const Extent& extent : extents) used_[extent.segment] = now;
}

// Spares the kernel from making, copying and dropping pages. Any failure is left for an ordinary read to
// judge.
bool DiskCache::ReadDirectly(SegmentId segment, uint64_t position, std::span<char> buffer) {
  if (buffer.size() > kLongestDirectRead || !has_direct_io_ ||
      Clock::now() - last_will_read_.load() < kReadAheadLasts)
    return false;
  struct alignas(kDiskBlock) Blocks {
    std::array<char, kLongestDirectRead + kDiskBlock> bytes;
  };
  thread_local const auto blocks = std::make_unique_for_overwrite<Blocks>();
  const auto file = files_.OpenData(segment, true);
  const uint64_t begin = RoundDown(position, kDiskBlock);
  const uint64_t size = RoundUp(position + buffer.size(), kDiskBlock) - begin;
  errno = 0;
  if (!file.ok() || !ReadAt(**file, begin, std::span(blocks->bytes).first(size)).ok()) {
    if (errno == EINVAL) has_direct_io_ = false;
    return false;
  }
  std::copy_n(blocks->bytes.data() + (position - begin), buffer.size(), buffer.data());
  return true;
}

bool DiskCache::Read(const Extent& extent, ByteRange pieces, std::span<char> buffer, uint64_t wanted) {
  const uint64_t position = extent.position + (pieces.begin - extent.range.begin);
  // The kernel keeps what the mount serves, so it need not keep these pages too.
  const bool once = std::min<uint64_t>(wanted, buffer.size()) >= kDropPagesFrom;
  const auto is_sound = [&] { return extent.Matches(pieces.begin, {buffer.data(), buffer.size()}); };
  if (once && ReadDirectly(extent.segment, position, buffer) && is_sound()) return true;
  const auto file = files_.OpenData(extent.segment);
  const Status read = file.ok() ? ReadAt(**file, position, buffer) : file.status();
  if (read.ok() && is_sound()) {
    if (once)
      posix_fadvise((*file)->get(), static_cast<off_t>(position), static_cast<off_t>(buffer.size()),
                    POSIX_FADV_DONTNEED);
    return true;
  }
  // A missing file may just have been evicted, and running out of descriptors says nothing of the data.
  if (file.ok()) ++damaged_extents_;
  const Lock lock(mutex_);
  if (read.ok()) {
    damaged_.emplace(std::pair(extent.segment, extent.position), extent);
  } else if (file.ok() || read.code() == Code::kNotFound) {
    lost_.insert(extent.segment);
  }
  return false;
}

void DiskCache::WillRead(const Extent& extent, ByteRange range) {
  last_will_read_ = Clock::now();
  const ByteRange pieces = extent.PiecesAround(range.Intersect(extent.range));
  if (const auto file = files_.OpenData(extent.segment); file.ok()) {
    posix_fadvise((*file)->get(), static_cast<off_t>(extent.position + (pieces.begin - extent.range.begin)),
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
  FEEDFS_TRY(FlushUpdates());
  return report;
}

}  // namespace feedfs
