// Follows the reads within large files: where they run on, it reads ahead; where they scatter, it says so.
//
// A read that begins near the end of an earlier one extends that stream; "near", because the kernel's own
// read-ahead arrives out of order and skips what it already has. Any other read starts a stream. Once a
// stream is longer than the kernel would read for one touch, it gets a window of several times its length, so
// the window grows quickly and what is wasted at a stream's end stays in proportion to what was read. All
// running streams share one budget. A window is fetched as many requests, since one connection is slow.
#pragma once

#include <map>
#include <vector>

#include "base/byte_range.h"
#include "base/clock.h"
#include "catalog/entry.h"

namespace feedfs {

// Not thread-safe.
class LargeFiles {
 public:
  explicit LargeFiles(uint64_t window_budget) : window_budget_(window_budget) {}

  struct Advice {
    ByteRange ahead;  // To be prefetched; may be empty.
    uint64_t request_size = 0;
    // With this read, enough of the file has been read that it counts as used, rather than peeked at.
    bool newly_used = false;
    // The latest streams jumped about, backwards too, as in a memory-mapped file. Column reads only go
    // forward.
    bool scattered = false;
  };
  Advice OnRead(const Entry& entry, ByteRange range, TimePoint now);

 private:
  struct Stream {
    uint64_t next = 0;    // The end of its furthest read.
    uint64_t length = 0;  // What it has read.
    uint64_t fetched_to = 0;
    TimePoint last_read;
    uint64_t claim = 0;  // The window that it would have if it were alone; 0 unless it is running.
  };
  struct File {
    std::vector<Stream> streams;
    uint64_t bytes_read = 0;
    uint64_t last_jump = 0;
    int jumps = 0;
    int backward_jumps = 0;
    TimePoint last_read;
  };

  Stream& StreamOf(File& file, ByteRange range);
  Stream& StartStream(File& file, uint64_t offset);
  void ExtendWindow(Stream& stream, uint64_t file_size, Advice& advice);
  void SetClaim(Stream& stream, uint64_t claim);
  void Sweep(TimePoint now);

  const uint64_t window_budget_;
  std::map<EntryId, File> files_;
  uint64_t claims_ = 0;  // Of all streams.
  TimePoint next_sweep_;
};

}  // namespace feedfs
