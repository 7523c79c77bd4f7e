// Makes room for pinned bytes. Segments hold those mixed with others, so one is compacted: its pinned bytes
// are written anew, and the rest goes. That costs writes to the local disk, and saves downloads.
#include <sys/stat.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "cache/disk/disk_cache.h"

namespace feedfs {
namespace {

// Less would mean writing many times what is gained.
constexpr double kLeastGain = 0.125;
// Another process may be holding up the index, which must not hold up readers.
constexpr Duration kLongestWaitForMove = 5s;

using KeptBytes = std::vector<std::pair<PinnedRanges::Part, std::string>>;

double UnwantedShare(const TableOfContents& toc, const PinnedRanges& pinned) {
  uint64_t all = 0;
  uint64_t wanted = 0;
  for (const Extent& extent : toc.extents) {
    all += extent.range.size();
    for (const ByteRange part : pinned.Within(extent.object, extent.range)) wanted += part.size();
  }
  return all == 0 ? 1 : static_cast<double>(all - wanted) / static_cast<double>(all);
}

}  // namespace

// While it lasts, Find waits for its objects, which would otherwise be missed and downloaded again.
class DiskCache::Move {
 public:
  explicit Move(DiskCache& cache) : cache_(cache) {}
  Move(const Move&) = delete;
  Move& operator=(const Move&) = delete;
  ~Move() {
    const Lock lock(cache_.mutex_);
    cache_.moving_.clear();
    cache_.NoteRepairs(true);
    cache_.moved_.notify_all();
  }

  void Add(const KeptBytes& kept) {
    const Lock lock(cache_.mutex_);
    for (const auto& [part, bytes] : kept) cache_.moving_.insert(part.object);
    cache_.NoteRepairs(false);
    cache_.move_overdue_ = Clock::now() + kLongestWaitForMove;
  }

 private:
  DiskCache& cache_;
};

// Two mounts with pins of their own would undo each other's work.
bool DiskCache::MayCompact() const { return !locks_.IsMountedByOthers(options_.dataset->id); }

uint64_t DiskCache::Share() {
  struct stat index {};
  (void)stat(index_path_.c_str(), &index);
  const uint64_t room = Room(std::numeric_limits<WallTime>::max());
  return room == 0 ? 0 : room + index.st_size;
}

Status DiskCache::Insert(std::span<const NewExtent> extents, WallTime displace_before,
                         std::vector<bool>& stored) {
  const std::shared_ptr<const PinnedRanges> pinned = retention()->Pinned(displace_before);
  const auto is_pinned = [&](size_t i) {
    return pinned &&
           !pinned
                ->Within(extents[i].object, {extents[i].offset, extents[i].offset + extents[i].bytes.size()})
                .empty();
  };
  std::vector<size_t> order(extents.size());
  std::iota(order.begin(), order.end(), 0);
  const size_t pinned_count = std::ranges::stable_partition(order, is_pinned).begin() - order.begin();
  std::vector<NewExtent> sorted;
  for (const size_t i : order) sorted.push_back(extents[i]);

  const Lock writing(writing_);
  // Room that is made for pinned bytes must not go to another batch meanwhile.
  writes_alone_ = pinned != nullptr;
  size_t count = 0;
  size_t others = 0;
  Status status = pinned_count > 0
                      ? InsertPinned(std::span(sorted).first(pinned_count), pinned, displace_before, count)
                      : Status();
  has_compacted_ = has_compacted_ && pinned;
  if (status.ok() && count < sorted.size()) {
    // Room that was made for pinned bytes is not for the others.
    status = has_compacted_ && Room(displace_before) <= Usage().capacity / 8
                 ? NoSpaceError("the cache is full")
                 : InsertInOrder(std::span(sorted).subspan(count), displace_before, others);
  }
  stored.assign(extents.size(), false);
  for (const size_t i : std::span(order).first(count + others)) stored[i] = true;
  return status;
}

Status DiskCache::InsertPinned(std::span<const NewExtent> extents,
                               const std::shared_ptr<const PinnedRanges>& pinned, WallTime displace_before,
                               size_t& stored) {
  for (stored = 0;;) {
    size_t more = 0;
    Status status = InsertInOrder(extents.subspan(stored), displace_before, more);
    stored += more;
    if (status.code() != Code::kNoSpace || !MayCompact()) return status;
    FEEDFS_ASSIGN(const bool compacted, Compact(pinned, displace_before));
    if (!compacted) return status;
  }
}

// Reading every table of contents is much work, so one ranking serves until it is used up.
std::optional<TableOfContents> DiskCache::NextToCompact(const std::shared_ptr<const PinnedRanges>& pinned) {
  while (!to_compact_.empty() || written_since_ranking_ || ranked_for_.lock() != pinned) {
    if (to_compact_.empty()) {
      ranked_for_ = pinned;
      written_since_ranking_ = false;
      const std::set<SegmentId> open = OpenSegments();
      for (const Segment& segment : Segments()) {
        if (segment.owner.id != options_.dataset->id || open.contains(segment.id)) continue;
        if (const std::optional<TableOfContents> toc = files_.ReadToc(segment.id))
          to_compact_.emplace_back(UnwantedShare(*toc, *pinned), segment.id);
      }
      std::erase_if(to_compact_, [](const auto& ranked) { return ranked.first < kLeastGain; });
      std::ranges::sort(to_compact_);
      continue;
    }
    const auto [share, id] = to_compact_.back();
    to_compact_.pop_back();
    // With later pins, others may be better by far.
    if (ranked_for_.lock() != pinned && share < 0.5) {
      to_compact_.clear();
      continue;
    }
    std::optional<TableOfContents> toc = files_.ReadToc(id);
    if (toc && UnwantedShare(*toc, *pinned) >= kLeastGain) return toc;
  }
  return std::nullopt;
}

// Returns whether it gained anything. What is kept may itself lack room, until further segments are
// compacted.
Result<bool> DiskCache::Compact(const std::shared_ptr<const PinnedRanges>& pinned, WallTime displace_before) {
  KeptBytes kept;
  Move move(*this);
  for (uint64_t most_kept = 0; const std::optional<TableOfContents> toc = NextToCompact(pinned);) {
    has_compacted_ = true;
    for (const Extent& extent : toc->extents) {
      const std::vector<ByteRange> parts = pinned->Within(extent.object, extent.range);
      std::string bytes(parts.empty() ? 0 : extent.range.size(), '\0');
      if (parts.empty() || !Read(extent, extent.range, bytes)) continue;
      for (const ByteRange part : parts)
        kept.emplace_back(PinnedRanges::Part{extent.object, part},
                          bytes.substr(part.begin - extent.range.begin, part.size()));
    }
    CacheIndex::Txn txn = index_->Write();
    move.Add(kept);
    Evict(txn, toc->segment.id);
    FEEDFS_TRY(Checked(txn.Commit()));

    std::vector<NewExtent> anew;
    for (const auto& [part, bytes] : kept) anew.push_back({part.object, part.range.begin, bytes});
    size_t stored = 0;
    if (Status status = InsertInOrder(anew, displace_before, stored); status.code() != Code::kNoSpace)
      return status.ok() ? Result(true) : status;
    kept.erase(kept.begin(), kept.begin() + static_cast<ptrdiff_t>(stored));
    // On a disk that others are filling, it would otherwise end up holding the whole cache in memory.
    most_kept = std::max(most_kept, 2 * toc->segment.bytes);
    uint64_t bytes_kept = 0;
    for (const auto& [part, bytes] : kept) bytes_kept += bytes.size();
    if (bytes_kept > most_kept) break;
  }
  return false;
}

}  // namespace feedfs
