// Move-only owners of LMDB's handles. Views of keys and values live until their transaction ends or writes.
//
// A shared file may be damaged while it is open. What LMDB notices is kCorrupt; the rest ends the process, as
// lmdb_damage.h tells.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/lmdb_damage.h"
#include "base/sharded.h"
#include "base/status.h"

struct MDB_env;
struct MDB_txn;
struct MDB_cursor;

namespace feedfs::lmdb {

using Table = unsigned int;

inline constexpr unsigned kMaxReaders = 1024;

struct Closer {
  void operator()(MDB_env* env) const;
  void operator()(MDB_txn* txn) const;
  void operator()(MDB_cursor* cursor) const;

  SharedFile* file = nullptr;  // Null unless it is one. That of an MDB_env owns it.
};

// One database file. A process may open a kShared one only once, and must not fork while it is open.
class Env {
 public:
  enum class Mode {
    kShared,  // Any number of processes read and write. Survives their death, but not a power cut.
    kBuild,   // One thread writes a file that nobody else sees.
    kFrozen,  // The file never changes: read-only and with no lock, so it is safe on NFS.
  };
  // `max_size` costs address space only. kFrozen ignores it.
  static Result<Env> Open(const std::string& path, Mode mode, uint64_t max_size);

  // For a kBuild one, between transactions: raises its size, if need be, so that `bytes` more fit.
  Status MakeRoom(uint64_t bytes) const;

  MDB_env* get() const { return env_.get(); }
  SharedFile* file() const { return env_.get_deleter().file; }

  // The rest is for a kShared one.
  // Waits for writers.
  bool IsIntact() const;
  // Whether its path still leads to it.
  bool IsInPlace() const;
  // Releases the reader slots of processes that died, which would keep the file growing.
  void ReapReaders() const;

 private:
  friend class Txn;
  // Beginning a read takes a lock that all processes share, and renewing one does not. So the last of each
  // thread is kept, until ReapReaders.
  struct alignas(kCacheLine) SpareRead {
    std::atomic<MDB_txn*> txn = nullptr;
  };
  struct SpareReads : Sharded<SpareRead> {
    explicit SpareReads(Closer how) : close(how) {}
    ~SpareReads() { Clear(); }
    void Clear();

    const Closer close;
  };

  std::unique_ptr<MDB_env, Closer> env_;
  std::unique_ptr<SpareReads> spare_reads_;  // Of a kShared one.
};

// A transaction, aborted unless committed. The first failure sticks: later calls do nothing and find nothing,
// so a caller checks status() or Commit() once, before it trusts an absence.
class Txn {
 public:
  enum class Mode { kRead, kWrite };
  Txn(const Env& env, Mode mode);
  ~Txn();

  // The handle outlives the transaction once that is committed. A write transaction creates the table.
  Table OpenTable(const char* name);
  std::optional<std::string_view> Get(Table table, std::string_view key);
  void Put(Table table, std::string_view key, std::string_view value);
  // A faster Put, for a key that sorts after all others.
  void Append(Table table, std::string_view key, std::string_view value);
  void Erase(Table table, std::string_view key);
  Status Commit();

  const Status& status() const { return status_; }
  // Of the keys and values that it has stored.
  uint64_t bytes_stored() const { return bytes_stored_; }

 private:
  friend class Cursor;
  struct Releaser {
    void operator()(SharedFile* file) const;
  };

  // Makes a call of LMDB's, unless one has failed. True if it succeeds.
  template <typename Call>
  bool Do(const Call& call);
  // A damaged record may seem to be of any length.
  bool IsPlausible(std::string_view bytes);
  void Store(Table table, std::string_view key, std::string_view value, unsigned flags);

  Mode mode_;
  Blame blame_;
  SharedFile* file_;
  Env::SpareRead* spare_ = nullptr;  // Where it goes when it ends.
  std::unique_ptr<SharedFile, Releaser> hold_;
  std::unique_ptr<MDB_txn, Closer> txn_;
  Status status_;
  uint64_t bytes_stored_ = 0;
};

// Walks a table in key order. It must be destroyed before its transaction ends.
class Cursor {
 public:
  Cursor(Txn& txn, Table table);

  // Each returns whether it arrived at a record. Seek finds the first key that is not less than `key`.
  bool First();
  bool Seek(std::string_view key);
  bool Next();
  std::string_view key() const { return key_; }
  std::string_view value() const { return value_; }

 private:
  bool Move(int operation);

  Txn& txn_;
  std::unique_ptr<MDB_cursor, Closer> cursor_;
  std::string_view key_;
  std::string_view value_;
};

}  // namespace feedfs::lmdb
