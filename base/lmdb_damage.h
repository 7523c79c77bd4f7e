// Notices that a shared LMDB file was changed by anything but LMDB. Private to base/lmdb.cpp.
//
// LMDB trusts its pages, and one that is damaged can make a write transaction overrun the heap. So each
// commit leaves the file's time at a whole second, and a file with any other time is not written to again.
#pragma once

#include <atomic>
#include <memory>

#include "base/file.h"

namespace feedfs::lmdb {

class DamageDetector {
 public:
  // Makes LMDB's lock file for the database at `path`.
  static Result<std::unique_ptr<DamageDetector>> Create(const std::string& path);
  void SetFile(int fd) { file_ = fd; }
  bool HasLockFileAt(const std::string& path) const;

  // A writer holds the file from before its transaction until it has set its mtime.
  void Hold() const;
  void Release() const;
  // False if the filesystem does not keep it.
  bool SetCommitMtime() const;
  // Notes damage if it is missing. For whoever holds the file.
  void CheckCommitMtime();

  // It is for good.
  void NoteDamage() { damaged_ = true; }
  bool damaged() const { return damaged_; }
  // A call was left half done.
  void NoteCrash();

  // The C library links the robust mutexes that a thread holds into a list. One that is cut off or damaged
  // while it is held stays there, and then the lock file has to stay mapped. So each call of LMDB's is put
  // between these two, which see whether the lists come back to where they were.
  static uintptr_t LatestMutex();
  void NoteCall(uintptr_t latest_mutex_before);
  bool MayClose() const;

 private:
  void RestoreLockFile() const;

  Fd lock_file_;  // Closing it would drop LMDB's locks.
  int file_ = -1;
  std::atomic<bool> damaged_ = false;
  std::atomic<uintptr_t> drift_ = 0;  // The sum of the changes to those lists.
  std::atomic<bool> crashed_under_lock_ = false;
};

}  // namespace feedfs::lmdb
