#include "base/lmdb_damage.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "base/lmdb.h"

namespace feedfs::lmdb {
namespace {

constexpr off_t kSlotSize = 64;
constexpr off_t kLockFileSize = (kMaxReaders + 4) * kSlotSize;

// This thread's. Null if the kernel does not tell.
const robust_list_head* RobustList() {
  thread_local const robust_list_head* const list = [] {
    robust_list_head* head = nullptr;
    size_t size = 0;
    return syscall(SYS_get_robust_list, 0, &head, &size) == 0 ? head : nullptr;
  }();
  return list;
}

}  // namespace

Result<std::unique_ptr<DamageDetector>> DamageDetector::Create(const std::string& path) {
  auto detector = std::make_unique<DamageDetector>();
  FEEDFS_ASSIGN(detector->lock_file_, OpenFile(path + "-lock", O_RDWR | O_CREAT));
  // LMDB would map it as a sparse file, where a full disk is SIGBUS.
  if (const int error = posix_fallocate(detector->lock_file_.get(), 0, kLockFileSize); error != 0)
    return ErrnoStatus(error, "LMDB");
  return detector;
}

bool DamageDetector::HasLockFileAt(const std::string& path) const {
  return IsFileAt(lock_file_.get(), path + "-lock");
}

void DamageDetector::Hold() const { TEMP_FAILURE_RETRY(flock(file_, LOCK_EX)); }
void DamageDetector::Release() const { flock(file_, LOCK_UN); }

bool DamageDetector::SetCommitMtime() const {
  const std::array<timespec, 2> times = {{{0, UTIME_OMIT}, {time(nullptr), 0}}};
  return futimens(file_, times.data()) == 0;
}

void DamageDetector::CheckCommitMtime() {
  if (struct stat file{}; fstat(file_, &file) != 0 || file.st_mtim.tv_nsec != 0) NoteDamage();
  if (struct stat lock{}; fstat(lock_file_.get(), &lock) != 0 || lock.st_size < kLockFileSize) {
    NoteDamage();
    RestoreLockFile();
  }
}

// So that its pages can be touched again.
void DamageDetector::RestoreLockFile() const { (void)!ftruncate(lock_file_.get(), kLockFileSize); }

void DamageDetector::NoteCrash() {
  NoteDamage();
  // A writer may have left LMDB's own memory in any state.
  if (drift_ != 0) crashed_under_lock_ = true;
  RestoreLockFile();
}

uintptr_t DamageDetector::LatestMutex() {
  const robust_list_head* const list = RobustList();
  return list == nullptr ? 0 : reinterpret_cast<uintptr_t>(list->list.next);
}

void DamageDetector::NoteCall(uintptr_t latest_mutex_before) {
  if (const uintptr_t change = LatestMutex() - latest_mutex_before; change != 0) drift_ += change;
}

bool DamageDetector::MayClose() const {
  return drift_ == 0 && !crashed_under_lock_ && (!damaged_ || RobustList() != nullptr);
}

}  // namespace feedfs::lmdb
