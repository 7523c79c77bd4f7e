// Move-only owners of LMDB's handles. Views of keys and values live until their transaction ends or writes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

struct MDB_env;
struct MDB_txn;
struct MDB_cursor;

namespace feedfs::lmdb {

using Table = unsigned int;

struct Closer {
  void operator()(MDB_env* env) const;
  void operator()(MDB_txn* txn) const;
  void operator()(MDB_cursor* cursor) const;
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

  MDB_env* get() const { return env_.get(); }
  // Releases the reader slots of processes that died, which would keep the file growing.
  void ReapReaders() const;

 private:
  std::unique_ptr<MDB_env, Closer> env_;
};

// A transaction, aborted unless committed. The first failure sticks: later calls do nothing and find nothing,
// so a caller checks status() or Commit() once, before it trusts an absence.
class Txn {
 public:
  enum class Mode { kRead, kWrite };
  Txn(const Env& env, Mode mode);

  // The handle outlives the transaction once that is committed. A write transaction creates the table.
  Table OpenTable(const char* name);
  std::optional<std::string_view> Get(Table table, std::string_view key);
  void Put(Table table, std::string_view key, std::string_view value);
  // A faster Put, for a key that sorts after all others.
  void Append(Table table, std::string_view key, std::string_view value);
  void Erase(Table table, std::string_view key);
  Status Commit();

  const Status& status() const { return status_; }

 private:
  friend class Cursor;
  // Notes a failure. True if `code` is success.
  bool Check(int code);
  void Store(Table table, std::string_view key, std::string_view value, unsigned flags);

  Mode mode_;
  std::unique_ptr<MDB_txn, Closer> txn_;
  Status status_;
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
