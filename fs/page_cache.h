// Asks the kernel what its page cache holds of the mount's files.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/mutex.h"
#include "fs/fuse_api.h"

namespace feedfs {

// Thread-safe.
class PageCache {
 public:
  // While there is no session, it holds nothing.
  void Attach(fuse_session* session);

  // `answer` is told whether it holds the byte at `offset`, here or on a thread of the session's.
  void Ask(fuse_ino_t inode, uint64_t offset, std::function<void(bool held)> answer);
  // For the kernel's replies.
  void Answer(void* cookie, bool held);

 private:
  Mutex session_mutex_;
  fuse_session* session_ GUARDED_BY(session_mutex_) = nullptr;
  Mutex mutex_;
  std::map<void*, std::unique_ptr<std::function<void(bool)>>> questions_
      GUARDED_BY(mutex_);  // By their own addresses.
};

}  // namespace feedfs
