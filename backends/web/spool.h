// Copies of objects that can only be downloaded from their start. They lie in one unnamed file, in slots, so
// that any number of them takes one descriptor and none outlives the process.
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/mutex.h"

namespace feedfs {

// Thread-safe, as its copies are. It must outlive them.
class Spool {
 public:
  // The first bytes of an object.
  class Copy {
   public:
    explicit Copy(Spool& spool) : spool_(spool) {}
    ~Copy();

    uint64_t size() const { return size_; }
    // Adds those of `bytes` that it lacks. `offset` is not beyond its end.
    Status Extend(uint64_t offset, std::string_view bytes);
    Status Read(uint64_t offset, std::span<char> buffer);
    // A hash of its bytes. It is stored in versions, so it must never change.
    Result<std::string> Fingerprint();
    // Returns the total so far.
    uint64_t CountServed(uint64_t bytes) { return served_ += bytes; }

   private:
    Spool& spool_;
    Mutex mutex_;
    std::vector<uint64_t> slots_ GUARDED_BY(mutex_);
    std::atomic<uint64_t> size_ = 0;
    std::atomic<uint64_t> served_ = 0;
  };

  // Before the first copy. It is created if need be; without one the copies are in memory.
  void SetDirectory(std::string directory) { directory_ = std::move(directory); }

  // What is kept is let go, least recently found first, once the copies take half of the free space.
  void Keep(const std::string& id, std::shared_ptr<Copy> copy);
  std::shared_ptr<Copy> Find(const std::string& id);
  void Drop(const std::string& id);

 private:
  using Kept = std::list<std::pair<std::string, std::shared_ptr<Copy>>>;

  Result<uint64_t> TakeSlot();
  uint64_t FreeBytes() const;

  std::string directory_;
  std::atomic<uint64_t> bytes_ = 0;
  Mutex mutex_;  // No copy is destroyed under it.
  Fd file_;      // Opened under mutex_ with the first slot, and constant after.
  uint64_t end_ GUARDED_BY(mutex_) = 0;
  std::vector<uint64_t> free_slots_ GUARDED_BY(mutex_);
  Kept kept_ GUARDED_BY(mutex_);
  std::map<std::string, Kept::iterator> places_ GUARDED_BY(mutex_);
};

}  // namespace feedfs
