// The chunks that are in memory: on their way from the source, on their way to the disk, or waiting to be
// read. Private to the Fetcher, which has a table for each shard of the objects.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "base/sharded.h"
#include "cache/fetch/buffers.h"
#include "cache/fetch/scheduler.h"

namespace feedfs {

class PendingRead;
class PrefetchObserver;

// At most kMaxExtentSize of one object. It becomes one extent on disk.
struct Chunk {
  enum class State { kDownloading, kUnsaved, kSaved, kRefused };

  Chunk(const ObjectId& of, ByteRange part) : object(of), range(part) {}
  std::string_view BytesOf(ByteRange part) const {
    return {buffer.get() + (part.begin - range.begin), part.size()};
  }

  const ObjectId object;
  const ByteRange range;
  State state = State::kDownloading;
  Buffer buffer;  // The download's alone until it is full, and constant after.
  std::weak_ptr<Scheduler::Download> download;
  std::vector<std::pair<std::shared_ptr<PendingRead>, ByteRange>> waiters;
  std::vector<std::shared_ptr<PrefetchObserver>> observers;
  std::atomic<WallTime> displace_before = 0;
  bool read_ahead = false;  // A reader is expected soon.
  bool no_store = false;    // As FetchOptions::no_store.
  bool urgent = false;      // An Unpacker has been told that a reader waits for it.
  bool claimed = false;     // An Unpacker is filling or refusing it.
  uint64_t bytes_read = 0;

  // Its place in one of the table's lists of idle chunks.
  std::list<Chunk*>* idle_list = nullptr;
  std::list<Chunk*>::iterator idle_place;
  TimePoint idle_since;
};

// Its mutex guards it and its chunks.
class alignas(kCacheLine) ChunkTable {
 public:
  // Chunks never overlap.
  struct Coverage {
    std::vector<std::shared_ptr<Chunk>> chunks;
    std::vector<ByteRange> gaps;
  };
  Coverage Cover(const ObjectId& object, ByteRange range) const REQUIRES(mutex);
  std::shared_ptr<Chunk> Add(const ObjectId& object, ByteRange range) REQUIRES(mutex);
  void Remove(Chunk& chunk) REQUIRES(mutex);

  // To be called when a chunk's state or use has changed. One that the disk has taken or refused is removed,
  // unless it is still likely to be read from memory; then it is idle.
  void Review(Chunk& chunk) REQUIRES(mutex);
  // Removes the idle chunk that is the least loss. False if none is idle.
  bool RemoveOneIdle() REQUIRES(mutex);
  void RemoveLongIdle() REQUIRES(mutex);
  // Ranks the tables by what RemoveOneIdle would lose.
  TimePoint least_loss() const { return least_loss_.load(std::memory_order_relaxed); }

  Mutex mutex;
  uint64_t saved GUARDED_BY(mutex) = 0;  // How many chunks have reached the disk.

 private:
  static void Unlist(Chunk& chunk);
  void NoteIdleChunks();

  std::map<std::pair<ObjectId, uint64_t>, std::shared_ptr<Chunk>> chunks_;  // By object and end.
  // Idle chunks, oldest first. The dear ones are unsaved read-ahead, which would be downloaded again.
  std::list<Chunk*> cheap_;
  std::list<Chunk*> dear_;
  std::atomic<TimePoint> least_loss_ = TimePoint::max();
};

}  // namespace feedfs
