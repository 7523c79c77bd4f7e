#include "base/lmdb_watch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "base/lmdb.h"

namespace feedfs::lmdb {
namespace {

constexpr off_t kSlotSize = 64;
constexpr off_t kLockFileSize = (kMaxReaders + 4) * kSlotSize;

}  // namespace

Result<std::unique_ptr<Watch>> Watch::Create(const std::string& path) {
  auto watch = std::make_unique<Watch>();
  FEEDFS_ASSIGN(watch->lock_file_, OpenFile(path + "-lock", O_RDWR | O_CREAT));
  // LMDB would map it as a sparse file, where a full disk is SIGBUS.
  if (const int error = posix_fallocate(watch->lock_file_.get(), 0, kLockFileSize); error != 0)
    return ErrnoStatus(error, "LMDB");
  return watch;
}

bool Watch::HasLockFileAt(const std::string& path) const {
  return IsFileAt(lock_file_.get(), path + "-lock");
}

void Watch::Hold() const { TEMP_FAILURE_RETRY(flock(file_, LOCK_EX)); }
void Watch::Release() const { flock(file_, LOCK_UN); }

bool Watch::Stamp() const {
  const std::array<timespec, 2> times = {{{0, UTIME_OMIT}, {time(nullptr), 0}}};
  return futimens(file_, times.data()) == 0;
}

void Watch::CheckStamp() {
  if (struct stat file{}; fstat(file_, &file) != 0 || file.st_mtim.tv_nsec != 0) NoteDamage();
  if (struct stat lock{}; fstat(lock_file_.get(), &lock) != 0 || lock.st_size < kLockFileSize) NoteCrash();
}

void Watch::NoteCrash() {
  damaged_ = crashed_ = true;
  (void)!ftruncate(lock_file_.get(), kLockFileSize);  // So that its pages can be touched again.
}

bool Watch::MayClose() {
  constexpr uint32_t kLockFilesMagic = 0xbeefc0de;
  if (!damaged_) return true;
  CheckStamp();
  uint32_t magic = 0;
  return !crashed_ && pread(lock_file_.get(), &magic, sizeof magic, 0) == sizeof magic &&
         magic == kLockFilesMagic;
}

}  // namespace feedfs::lmdb
