// Small files go through the shared cache in packs of neighbours, since a store spends about as much on a
// request as on a MiB. A pack is an object like any other to the SharedCache, which lies between these two:
//
//   Fetcher -> PackReader -> SharedCache -> PackBuilder -> origin
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "cache/fetch/scheduler.h"
#include "cache/shared/shared_cache.h"

namespace feedfs {

// Reads packs from the origin, by their members. Any other object is only passed on. Thread-safe.
class PackBuilder : public ByteSource {
 public:
  // `origin` must outlive it.
  PackBuilder(ByteSource& origin, SchedulerOptions options);
  void Start() { scheduler_.Start(); }

  const std::string& StoreOf(const ObjectRef& object) const override { return origin_.StoreOf(object); }
  bool IsOfThisMachine(const ObjectRef& object) override;
  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override;
  void Stop() override { scheduler_.Stop(); }

 private:
  ByteSource& origin_;
  Scheduler scheduler_;
};

// Reads a file that has a Packer from its pack: only its own bytes, or once the whole pack, if its neighbours
// are worth keeping. If the pack cannot be had, as when one of them has changed, the file goes alone.
// Thread-safe.
class PackReader : public ByteSource {
 public:
  // Is given the other files of a whole pack.
  using Keeper = std::function<void(const ObjectRef& object, std::string_view bytes)>;

  // Both must outlive it. It holds up to `memory` of whole packs.
  PackReader(SharedCache& cache, PackBuilder& builder, uint64_t memory, Keeper keep)
      : cache_(cache), builder_(builder), most_whole_(memory / kPackSize + 1), keep_(std::move(keep)) {}

  const std::string& StoreOf(const ObjectRef& object) const override { return cache_.StoreOf(object); }
  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override;
  void Stop() override { cache_.Stop(); }

 private:
  struct Wanted {
    ObjectRef object;
    ByteRange range;
    uint64_t offset;  // Of the object in its pack.
    std::shared_ptr<ReadSink> sink;
  };
  class Part;
  class Whole;

  std::optional<ObjectRef> ObjectOf(Pack pack);
  void Fail(const Wanted& wanted, uint64_t pack, const Status& status);

  SharedCache& cache_;
  PackBuilder& builder_;
  const size_t most_whole_;
  const Keeper keep_;

  Mutex mutex_;
  // These go by the hash of a pack's version.
  std::unordered_map<uint64_t, std::vector<Wanted>> arriving_ GUARDED_BY(mutex_);
  std::unordered_set<uint64_t> kept_ GUARDED_BY(mutex_);
  std::unordered_set<uint64_t> broken_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
