// Makes the bytes of objects that no store has: the compressed streams within archives, unpacked.
#pragma once

#include "cache/fetch/scheduler.h"

namespace feedfs {

// For objects with an ObjectRef::derivation. Thread-safe.
class Unpacker {
 public:
  virtual ~Unpacker() = default;

  // Sees to it that all that the Fetcher awaits of `range` is supplied or refused. It is called under a
  // lock of the Fetcher's, so it returns at once and does not call back.
  virtual void Want(const ObjectRef& object, ByteRange range, Priority priority) = 0;
  // Refuses what is wanted, and waits for its threads.
  virtual void Stop() = 0;
};

}  // namespace feedfs
