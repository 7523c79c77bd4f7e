// Follows the reads within large files: where they run on, it reads ahead; where they scatter, it says so.
//
// A read that begins near the end of an earlier one extends that stream; "near", because the kernel's own
// read-ahead arrives out of order and skips what it already has. Any other read starts a stream. Once a
// stream is longer than the kernel would read for one touch, it gets a window of several times its length, so
// the window grows quickly and what is wasted at a stream's end stays in proportion to what was read. All
// running streams share one budget. A window is fetched as many requests, since one connection is slow.
//
// A checkpoint is read in long runs, in another order than it is stored in. So a stream's window is at least
// the mean of the file's earlier runs.
//
// Where files of one extension have lately been read whole, as shards and videos are, the next gets its
// window at the first touch. Each whole file earns two such head starts, which bounds what is wasted when the
// habit ends.
//
// A shuffle over shards jumps about in all of them, and each would take dozens of round trips to show it. So
// jumps are also counted together. Each earns as much as the touch of a small file may fetch, up to a few
// times its file's size, and a file is suspected from its second jump on if what was earned pays for it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/byte_range.h"
#include "base/clock.h"
#include "base/sharded.h"
#include "base/units.h"
#include "catalog/entry.h"

namespace feedfs {

// A file up to this size is fetched whole.
inline constexpr uint64_t kSmallFile = 4 * kMiB;
// Of a larger one, a read fetches whole blocks of this size.
inline constexpr uint64_t kTouchSize = 64 * kKiB;

// Thread-safe.
class LargeFiles {
 public:
  explicit LargeFiles(std::function<uint64_t()> window_budget) : window_budget_(std::move(window_budget)) {}

  struct Advice {
    ByteRange ahead;  // To be prefetched; may be empty.
    uint64_t request_size = 0;
    // With this read, enough of the file has been read that it counts as used, rather than peeked at.
    bool newly_used = false;
    // The latest streams jumped about, backwards too, as in a memory-mapped file. Column reads only go
    // forward.
    bool scattered = false;
    // The same on less evidence, once for a file.
    bool suspected = false;
    // It holds for every read, from a few such jumps on, while the runs are short.
    bool wanders = false;
    bool is_streaming = false;
    bool jumped = false;  // This read began a stream.
  };
  // What calls for more evidence before reads count as a stream.
  struct Caution {
    uint64_t longest_hint;  // If ranges of the file are announced. A run of that length is only one of those.
    bool cannot_keep;       // What is fetched in vain is lost, so scattered reads must not join by chance.
  };
  Advice OnRead(const Entry& entry, ByteRange range, TimePoint now, Caution caution = {0, false});
  // Whether files like it are being read whole.
  bool IsLikelyReadWhole(const Entry& entry) const;

 private:
  struct Stream {
    uint64_t next = 0;    // The end of its furthest read.
    uint64_t length = 0;  // What it has read.
    uint64_t fetched_to = 0;
    uint64_t read_at = 0;  // Its file's bytes_read at its last read.
    bool is_run = false;
    TimePoint last_read;
    uint64_t claim = 0;  // The window that it would have if it were alone; 0 unless it is running.
  };
  struct File {
    std::vector<Stream> streams;
    uint64_t bytes_read = 0;
    uint64_t head_start = 0;  // What was fetched at the first touch.
    uint64_t last_jump = 0;
    uint64_t all_jumps = 0;
    int jumps = 0;  // Since they were last judged.
    int backward_jumps = 0;
    uint64_t runs = 0;  // Streams that got a window.
    bool suspected = false;
    bool wanders = false;
    uint64_t earned = 0;
    TimePoint last_read;
  };
  struct alignas(kCacheLine) Shard {
    Mutex mutex;
    std::map<EntryId, File> files GUARDED_BY(mutex);
  };

  bool TakeHeadStart(const Entry& entry);
  void NoteRead(const Entry& entry, File& file, uint64_t bytes, bool is_hinted, Advice& advice);
  void JudgeJumps(uint64_t size, File& file, Advice& advice);
  Stream& StreamOf(File& file, ByteRange range, uint64_t strict_until);
  Stream& StartStream(File& file, uint64_t offset);
  void ExtendWindow(File& file, Stream& stream, uint64_t file_size, Advice& advice);
  void SetClaim(Stream& stream, uint64_t claim);
  void Sweep(TimePoint now);

  const std::function<uint64_t()> window_budget_;
  Sharded<Shard> shards_;
  std::atomic<uint64_t> claims_ = 0;  // Of all streams.
  std::atomic<TimePoint> next_sweep_ = TimePoint();
  mutable Mutex mutex_;  // After a shard's. It is taken a few times for a file, and not for each read.
  std::map<std::string, int, std::less<>> head_starts_ GUARDED_BY(mutex_);  // Earned, by extension.
  std::atomic<uint64_t> earned_by_jumps_ = 0;                               // Approximate under races.
};

}  // namespace feedfs
