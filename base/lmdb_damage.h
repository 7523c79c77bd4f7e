// An LMDB file that processes share, and that anything may damage. Private to base/lmdb.cpp, but for
// ExitOnDamageWith.
//
// LMDB trusts its pages and its locks, so on a damaged file it can crash or wait for ever. The process then
// removes the file and exits. Those who still have it notice that, and one of them makes it anew.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <ctime>
#include <memory>
#include <mutex>
#include <optional>

#include "base/file.h"

namespace feedfs::lmdb {

// The status to exit with then. It is 1 unless this is called.
void ExitOnDamageWith(int status);

class SharedFile {
 public:
  // Makes it and LMDB's lock file, if they are missing.
  static Result<std::unique_ptr<SharedFile>> Open(const std::string& path);
  bool IsInPlace() const;
  // It may be called in a signal's handler.
  void Remove() const;

  // A writer holds the file first, so that LMDB's own locks are never taken for long.
  void Hold();
  void Release();

  // It is for good.
  void NoteDamage() { is_damaged_ = true; }
  bool is_damaged() const { return is_damaged_; }
  pid_t reader_id() const { return reader_id_; }

 private:
  std::string path_;
  Fd file_;
  Fd lock_file_;       // Closing it would drop LMDB's locks.
  std::mutex holder_;  // A file lock does not tell threads apart.
  pid_t reader_id_ = 0;
  std::atomic<bool> is_damaged_ = false;
};

// These three last for a scope of one thread, and do nothing without a file.

// A crash is put down to the file.
class Blame {
 public:
  explicit Blame(const SharedFile* file);
  Blame(const Blame&) = delete;
  ~Blame();

 private:
  const SharedFile* const before_;
};

// Within a Blame, around a call that takes one of LMDB's locks: waiting for seconds counts as a crash.
class Deadline {
 public:
  explicit Deadline(const SharedFile* file);
  Deadline(const Deadline&) = delete;
  ~Deadline();

 private:
  std::optional<timer_t> timer_;
};

// LMDB tells processes apart by getpid, but those of two containers may have the same id. Around opening and
// closing, where it asks, it gets the file's reader_id instead.
class AsReader {
 public:
  explicit AsReader(const SharedFile* file);
  AsReader(const AsReader&) = delete;
  ~AsReader();
};

}  // namespace feedfs::lmdb
