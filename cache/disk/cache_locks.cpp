#include "cache/disk/cache_locks.h"

#include <fcntl.h>

#include <cerrno>
#include <thread>

namespace feedfs {
namespace {

// Each lock is one byte of an empty file.
constexpr off_t kGate = 0;
constexpr off_t kUsers = 1;
constexpr off_t kMounts = 2;

off_t DatasetByte(uint64_t dataset) { return kMounts + 1 + static_cast<off_t>(dataset >> 2); }

struct flock ByteLock(short type, off_t byte) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1, .l_pid = 0};
}

Status LockByte(const Fd& file, short type, off_t byte) {
  struct flock lock = ByteLock(type, byte);
  while (fcntl(file.get(), F_OFD_SETLKW, &lock) != 0) {
    if (errno != EINTR) return ErrnoStatus(errno, "cannot lock the cache");
  }
  return {};
}

bool IsHeldByOthers(const Fd& file, off_t byte) {
  struct flock lock = ByteLock(F_WRLCK, byte);
  return fcntl(file.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

}  // namespace

Result<CacheLocks> CacheLocks::Join(const std::string& path, TimePoint deadline) {
  CacheLocks locks;
  FEEDFS_ASSIGN(locks.file_, OpenFile(path, O_RDWR | O_CREAT));
  for (struct flock gate = ByteLock(F_WRLCK, kGate);
       deadline != TimePoint::max() && fcntl(locks.file_.get(), F_OFD_SETLK, &gate) != 0;) {
    if (Clock::now() > deadline) return UnavailableError("another process is opening it");
    std::this_thread::sleep_for(5ms);
  }
  FEEDFS_TRY(locks.TakeGate());
  FEEDFS_TRY(LockByte(locks.file_, F_RDLCK, kUsers));
  return locks;
}

Status CacheLocks::TakeGate() const { return LockByte(file_, F_WRLCK, kGate); }
void CacheLocks::ReleaseGate() const { (void)LockByte(file_, F_UNLCK, kGate); }
bool CacheLocks::IsAlone() const { return !IsHeldByOthers(file_, kUsers); }

void CacheLocks::MarkMounted(uint64_t dataset) const {
  // Without these the dataset merely looks idle to others.
  (void)LockByte(file_, F_RDLCK, kMounts);
  (void)LockByte(file_, F_RDLCK, DatasetByte(dataset));
}

bool CacheLocks::IsMountedByOthers(uint64_t dataset) const {
  return IsHeldByOthers(file_, DatasetByte(dataset));
}
bool CacheLocks::HasOtherMounts() const { return IsHeldByOthers(file_, kMounts); }

}  // namespace feedfs
