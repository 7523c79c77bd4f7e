#include "base/lmdb.h"

#include <lmdb.h>

namespace feedfs::lmdb {
namespace {

constexpr unsigned kMaxTables = 8;
constexpr size_t kLongestSharedRecord = 1 << 20;

MDB_val ToVal(std::string_view bytes) { return {bytes.size(), const_cast<char*>(bytes.data())}; }
std::string_view ToView(const MDB_val& val) { return {static_cast<const char*>(val.mv_data), val.mv_size}; }

Status ToStatus(int code) {
  if (code == MDB_SUCCESS) return {};
  if (code > 0) return ErrnoStatus(code, "LMDB");
  const bool exhausted =
      code == MDB_MAP_FULL || code == MDB_MAP_RESIZED || code == MDB_READERS_FULL || code == MDB_TXN_FULL;
  return {exhausted ? Code::kNoSpace : Code::kCorrupt, mdb_strerror(code)};
}

}  // namespace

void Closer::operator()(MDB_txn* txn) const {
  const Blame blame(file);
  mdb_txn_abort(txn);
}

void Closer::operator()(MDB_cursor* cursor) const { mdb_cursor_close(cursor); }

void Closer::operator()(MDB_env* env) const {
  const std::unique_ptr<SharedFile> owned(file);
  const Blame blame(file);
  const AsReader alias(file);
  mdb_env_close(env);
}

Result<Env> Env::Open(const std::string& path, Mode mode, uint64_t max_size) {
  std::unique_ptr<SharedFile> file;
  if (mode == Mode::kShared) {
    FEEDFS_ASSIGN(file, SharedFile::Open(path));
  }
  const AsReader alias(file.get());
  MDB_env* handle = nullptr;
  FEEDFS_TRY(ToStatus(mdb_env_create(&handle)));
  Env env;
  env.env_ = {handle, Closer{file.release()}};
  FEEDFS_TRY(ToStatus(mdb_env_set_maxdbs(handle, kMaxTables)));
  FEEDFS_TRY(ToStatus(mdb_env_set_maxreaders(handle, kMaxReaders)));
  // LMDB raises a size that is too small to that of the data.
  FEEDFS_TRY(ToStatus(mdb_env_set_mapsize(handle, mode == Mode::kFrozen ? 1 : max_size)));
  unsigned flags = MDB_NOSUBDIR | MDB_NOTLS | MDB_NOSYNC;
  if (mode != Mode::kShared) flags |= MDB_NOLOCK;
  if (mode == Mode::kFrozen) flags |= MDB_RDONLY;
  const Blame blame(env.file());
  FEEDFS_TRY(ToStatus(mdb_env_open(handle, path.c_str(), flags, 0600)));
  if (mode == Mode::kShared) env.spare_reads_ = std::make_unique<SpareReads>(env.env_.get_deleter());
  return env;
}

void Env::SpareReads::Clear() {
  for (SpareRead& spare : *this) {
    if (MDB_txn* txn = spare.txn.exchange(nullptr)) close(txn);
  }
}

Status Env::MakeRoom(uint64_t bytes) const {
  MDB_envinfo info{};
  MDB_stat pages{};
  FEEDFS_TRY(ToStatus(mdb_env_info(env_.get(), &info)));
  FEEDFS_TRY(ToStatus(mdb_env_stat(env_.get(), &pages)));
  const uint64_t needed = (info.me_last_pgno + 1) * pages.ms_psize + bytes;
  return needed <= info.me_mapsize ? Status()
                                   : ToStatus(mdb_env_set_mapsize(env_.get(), needed + needed / 4));
}

bool Env::IsIntact() const { return Txn(*this, Txn::Mode::kWrite).status().code() != Code::kCorrupt; }

bool Env::IsInPlace() const { return file()->IsInPlace(); }

void Env::ReapReaders() const {
  spare_reads_->Clear();
  const Blame blame(file());
  const Deadline deadline(file());
  if (!file()->is_damaged()) mdb_reader_check(env_.get(), nullptr);
}

template <typename Call>
bool Txn::Do(const Call& call) {
  if (!status_.ok()) return false;
  const int code = file_ != nullptr && file_->is_damaged() ? MDB_CORRUPTED : call();
  if (code != MDB_SUCCESS && code != MDB_NOTFOUND) status_ = ToStatus(code);
  if (file_ != nullptr && status_.code() == Code::kCorrupt) file_->NoteDamage();
  return code == MDB_SUCCESS;
}

bool Txn::IsPlausible(std::string_view bytes) {
  return file_ == nullptr ||
         Do([&] { return bytes.size() <= kLongestSharedRecord ? MDB_SUCCESS : MDB_CORRUPTED; });
}

Txn::Txn(const Env& env, Mode mode) : mode_(mode), blame_(env.file()), file_(env.file()) {
  if (file_ != nullptr && mode == Mode::kWrite && !file_->is_damaged()) {
    file_->Hold();
    hold_.reset(file_);
  }
  if (env.spare_reads_ && mode == Mode::kRead) spare_ = &env.spare_reads_->ForThisThread();
  MDB_txn* handle = spare_ != nullptr ? spare_->txn.exchange(nullptr) : nullptr;
  if (handle != nullptr) {
    txn_ = {handle, Closer{file_}};
    Do([&] { return mdb_txn_renew(handle); });
    return;
  }
  const Deadline deadline(file_);
  if (!Do([&] { return mdb_txn_begin(env.get(), nullptr, mode == Mode::kRead ? MDB_RDONLY : 0, &handle); }))
    return;
  txn_ = {handle, Closer{file_}};
  if (!hold_) return;
  // A writer takes its number from the lock file.
  Do([&] {
    MDB_envinfo info{};
    mdb_env_info(env.get(), &info);
    return mdb_txn_id(handle) == info.me_last_txnid + 1 ? MDB_SUCCESS : MDB_CORRUPTED;
  });
}

Txn::~Txn() {
  if (spare_ == nullptr || !txn_) return;
  const bool is_reset = Do([&] {
    mdb_txn_reset(txn_.get());
    return MDB_SUCCESS;
  });
  if (is_reset) txn_.reset(spare_->txn.exchange(txn_.release()));
}

void Txn::Releaser::operator()(SharedFile* file) const { file->Release(); }

Table Txn::OpenTable(const char* name) {
  Table table = 0;
  Do([&] {
    const int code = mdb_dbi_open(txn_.get(), name, mode_ == Mode::kWrite ? MDB_CREATE : 0, &table);
    return code == MDB_NOTFOUND ? MDB_CORRUPTED : code;
  });
  return table;
}

std::optional<std::string_view> Txn::Get(Table table, std::string_view key) {
  MDB_val wanted = ToVal(key);
  MDB_val value{};
  if (!Do([&] { return mdb_get(txn_.get(), table, &wanted, &value); })) return std::nullopt;
  return IsPlausible(ToView(value)) ? std::optional(ToView(value)) : std::nullopt;
}

void Txn::Store(Table table, std::string_view key, std::string_view value, unsigned flags) {
  bytes_stored_ += key.size() + value.size();
  MDB_val stored_key = ToVal(key);
  MDB_val stored_value = ToVal(value);
  Do([&] { return mdb_put(txn_.get(), table, &stored_key, &stored_value, flags); });
}

void Txn::Put(Table table, std::string_view key, std::string_view value) { Store(table, key, value, 0); }
void Txn::Append(Table table, std::string_view key, std::string_view value) {
  Store(table, key, value, MDB_APPEND);
}

void Txn::Erase(Table table, std::string_view key) {
  MDB_val wanted = ToVal(key);
  Do([&] { return mdb_del(txn_.get(), table, &wanted, nullptr); });
}

Status Txn::Commit() {
  Do([&] { return mdb_txn_commit(txn_.release()); });
  txn_.reset();
  hold_.reset();
  return status_;
}

Cursor::Cursor(Txn& txn, Table table) : txn_(txn) {
  MDB_cursor* handle = nullptr;
  if (txn.Do([&] { return mdb_cursor_open(txn.txn_.get(), table, &handle); }))
    cursor_ = {handle, Closer{txn.file_}};
}

bool Cursor::Move(int operation) {
  MDB_val key = ToVal(key_);
  MDB_val value{};
  if (!txn_.Do(
          [&] { return mdb_cursor_get(cursor_.get(), &key, &value, static_cast<MDB_cursor_op>(operation)); }))
    return false;
  key_ = ToView(key);
  value_ = ToView(value);
  return txn_.IsPlausible(value_);
}

bool Cursor::First() { return Move(MDB_FIRST); }
bool Cursor::Next() { return Move(MDB_NEXT); }
bool Cursor::Seek(std::string_view key) {
  key_ = key;
  return Move(MDB_SET_RANGE);
}

}  // namespace feedfs::lmdb
