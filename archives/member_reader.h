// Reads files by their Location, which for the members of a zip means unzipping and checking them, and for
// values under Snappy decoding them.
//
// A member is checked whole before any of it is served. A small one is then held until it has been read. Of a
// large one only the verdict is kept, and its bytes come from the cache or the store as they are asked for.
#pragma once

#include <list>
#include <map>

#include "archives/object_stream.h"
#include "base/sharded.h"
#include "base/thread_pool.h"
#include "cache/fetch/fetcher.h"
#include "catalog/location.h"

namespace feedfs {

// Thread-safe.
class MemberReader {
 public:
  explicit MemberReader(Fetcher& fetcher) : fetcher_(fetcher) {}
  // Waits for the members that are being unzipped or checked.
  ~MemberReader();

  // As Fetcher::Read, with offsets in the file.
  void Read(const Location& file, ByteRange range, ByteRange around, ReadCallback done);
  // Blocks for `range`.
  Result<std::string> Read(const Location& file, ByteRange range);

 private:
  struct Whole {
    std::shared_ptr<const std::string> bytes;  // Null while it is on its way.
    std::vector<std::pair<ByteRange, ReadCallback>> waiting;
    uint64_t served = 0;
    std::list<Hash128>::iterator place;
  };
  // Where the bytes of a large member begin in its Location's object, or why they are not to be had.
  using Verdict = Result<uint64_t>;
  struct Large {
    std::optional<Verdict> verdict;  // None while it is being checked.
    std::vector<std::function<void(const Verdict&)>> waiting;
  };
  struct alignas(kCacheLine) Shard {
    Mutex mutex;
    Condition unzipped;
    std::map<Hash128, Whole> wholes GUARDED_BY(mutex);
    std::list<Hash128> held GUARDED_BY(mutex);  // Of those with bytes, the one read longest ago first.
    std::map<Hash128, Large> large GUARDED_BY(mutex);
  };

  void ReadWhole(const Location& file, ByteRange range, ReadCallback done);
  void FinishWhole(const Hash128& key, const Step& step, const Status& status, std::string_view stored);
  void Release(Shard& shard, std::map<Hash128, Whole>::iterator whole) REQUIRES(shard.mutex);
  void ReleaseOthers(const Hash128& kept);
  void ReadLarge(const Location& file, ByteRange range, ByteRange around, ReadCallback done);
  Verdict CheckLarge(const Location& file);
  void FinishLarge(const Hash128& key, const Verdict& verdict);

  Fetcher& fetcher_;
  StreamCount streams_ = 0;
  Sharded<Shard> shards_;
  std::atomic<uint64_t> held_bytes_ = 0;
  ThreadPool checkers_{"feedfs-check", 32};  // Last, since its tasks use the rest.
};

}  // namespace feedfs
