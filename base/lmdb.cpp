#include "base/lmdb.h"

#include <fcntl.h>
#include <lmdb.h>

#include "base/file.h"

namespace feedfs::lmdb {
namespace {

constexpr unsigned kMaxTables = 8;
constexpr unsigned kMaxReaders = 1024;

MDB_val ToVal(std::string_view bytes) { return {bytes.size(), const_cast<char*>(bytes.data())}; }
std::string_view ToView(const MDB_val& val) { return {static_cast<const char*>(val.mv_data), val.mv_size}; }

Status ToStatus(int code) {
  if (code == MDB_SUCCESS) return {};
  if (code > 0) return ErrnoStatus(code, "LMDB");
  const bool exhausted = code == MDB_MAP_FULL || code == MDB_READERS_FULL || code == MDB_TXN_FULL;
  return {exhausted ? Code::kNoSpace : Code::kCorrupt, mdb_strerror(code)};
}

// LMDB maps its table of readers from a sparse file, where a full disk would be SIGBUS.
Status AllocateLockFile(const std::string& path) {
  constexpr off_t kSlotSize = 64;
  FEEDFS_ASSIGN(const Fd file, OpenFile(path, O_RDWR | O_CREAT));
  return ToStatus(posix_fallocate(file.get(), 0, (kMaxReaders + 4) * kSlotSize));
}

}  // namespace

void Closer::operator()(MDB_env* env) const { mdb_env_close(env); }
void Closer::operator()(MDB_txn* txn) const { mdb_txn_abort(txn); }
void Closer::operator()(MDB_cursor* cursor) const { mdb_cursor_close(cursor); }

Result<Env> Env::Open(const std::string& path, Mode mode, uint64_t max_size) {
  if (mode == Mode::kShared) FEEDFS_TRY(AllocateLockFile(path + "-lock"));
  MDB_env* handle = nullptr;
  FEEDFS_TRY(ToStatus(mdb_env_create(&handle)));
  Env env;
  env.env_.reset(handle);
  FEEDFS_TRY(ToStatus(mdb_env_set_maxdbs(handle, kMaxTables)));
  FEEDFS_TRY(ToStatus(mdb_env_set_maxreaders(handle, kMaxReaders)));
  // LMDB raises a size that is too small to that of the data.
  FEEDFS_TRY(ToStatus(mdb_env_set_mapsize(handle, mode == Mode::kFrozen ? 1 : max_size)));
  unsigned flags = MDB_NOSUBDIR | MDB_NOTLS | MDB_NOSYNC;
  if (mode != Mode::kShared) flags |= MDB_NOLOCK;
  if (mode == Mode::kFrozen) flags |= MDB_RDONLY;
  FEEDFS_TRY(ToStatus(mdb_env_open(handle, path.c_str(), flags, 0600)));
  return env;
}

void Env::ReapReaders() const { mdb_reader_check(env_.get(), nullptr); }

Txn::Txn(const Env& env, Mode mode) : mode_(mode) {
  MDB_txn* handle = nullptr;
  if (Check(mdb_txn_begin(env.get(), nullptr, mode == Mode::kRead ? MDB_RDONLY : 0, &handle)))
    txn_.reset(handle);
}

bool Txn::Check(int code) {
  if (code != MDB_SUCCESS && code != MDB_NOTFOUND) status_ = ToStatus(code);
  return code == MDB_SUCCESS;
}

Table Txn::OpenTable(const char* name) {
  Table table = 0;
  if (status_.ok())
    status_ = ToStatus(mdb_dbi_open(txn_.get(), name, mode_ == Mode::kWrite ? MDB_CREATE : 0, &table));
  return table;
}

std::optional<std::string_view> Txn::Get(Table table, std::string_view key) {
  MDB_val wanted = ToVal(key);
  MDB_val value{};
  if (!status_.ok() || !Check(mdb_get(txn_.get(), table, &wanted, &value))) return std::nullopt;
  return ToView(value);
}

void Txn::Store(Table table, std::string_view key, std::string_view value, unsigned flags) {
  MDB_val stored_key = ToVal(key);
  MDB_val stored_value = ToVal(value);
  if (status_.ok()) Check(mdb_put(txn_.get(), table, &stored_key, &stored_value, flags));
}

void Txn::Put(Table table, std::string_view key, std::string_view value) { Store(table, key, value, 0); }
void Txn::Append(Table table, std::string_view key, std::string_view value) {
  Store(table, key, value, MDB_APPEND);
}

void Txn::Erase(Table table, std::string_view key) {
  MDB_val wanted = ToVal(key);
  if (status_.ok()) Check(mdb_del(txn_.get(), table, &wanted, nullptr));
}

Status Txn::Commit() {
  if (status_.ok()) Check(mdb_txn_commit(txn_.release()));
  txn_.reset();
  return status_;
}

Cursor::Cursor(Txn& txn, Table table) : txn_(txn) {
  MDB_cursor* handle = nullptr;
  if (txn.status_.ok() && txn.Check(mdb_cursor_open(txn.txn_.get(), table, &handle))) cursor_.reset(handle);
}

bool Cursor::Move(int operation) {
  MDB_val key = ToVal(key_);
  MDB_val value{};
  if (!txn_.status_.ok()) return false;
  if (!txn_.Check(mdb_cursor_get(cursor_.get(), &key, &value, static_cast<MDB_cursor_op>(operation))))
    return false;
  key_ = ToView(key);
  value_ = ToView(value);
  return true;
}

bool Cursor::First() { return Move(MDB_FIRST); }
bool Cursor::Next() { return Move(MDB_NEXT); }
bool Cursor::Seek(std::string_view key) {
  key_ = key;
  return Move(MDB_SET_RANGE);
}

}  // namespace feedfs::lmdb
