#include "base/lmdb_damage.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/lmdb.h"
#include "base/random_id.h"
#include "base/thread.h"

namespace feedfs::lmdb {
namespace {

constexpr off_t kSlotSize = 64;
constexpr off_t kLockFileSize = (kMaxReaders + 4) * kSlotSize;
constexpr std::array kCrashes = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE};
constexpr itimerspec kLongestWait = {.it_interval = {}, .it_value = {.tv_sec = 5, .tv_nsec = 0}};
// Beyond the kernel's process ids.
constexpr pid_t kFirstReaderId = 1 << 30;

std::atomic<int> status_on_damage = 1;
std::array<struct sigaction, NSIG> handling_before;
thread_local const SharedFile* volatile blamed = nullptr;
thread_local pid_t pretended_id = 0;

void OnCrash(int signal, siginfo_t* info, void*) {
  if (const SharedFile* const file = blamed; file != nullptr && info->si_code != SI_USER) {
    constexpr std::string_view kNotice =
        "feedfs: error: the cache's index was damaged, and has been dropped; run the command again\n";
    file->Remove();
    if (status_on_damage == 1) (void)!write(STDERR_FILENO, kNotice.data(), kNotice.size());
    _exit(status_on_damage);
  }
  // On return a fault happens again, for whoever would have had it.
  sigaction(signal, &handling_before[signal], nullptr);
  if (info->si_code <= 0) (void)raise(signal);
}

bool HandleCrashes() {
  struct sigaction action {};
  action.sa_sigaction = OnCrash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : kCrashes) sigaction(signal, &action, &handling_before[signal]);
  return true;
}

}  // namespace

void ExitOnDamageWith(int status) { status_on_damage = status; }

Result<std::unique_ptr<SharedFile>> SharedFile::Open(const std::string& path) {
  [[maybe_unused]] static const bool handles_crashes = HandleCrashes();
  auto file = std::make_unique<SharedFile>();
  file->path_ = path;
  file->reader_id_ = kFirstReaderId + static_cast<pid_t>(RandomId() % kFirstReaderId);
  FEEDFS_ASSIGN(file->lock_file_, OpenFile(path + "-lock", O_RDWR | O_CREAT));
  // LMDB would map it as a sparse file, where a full disk is SIGBUS.
  if (const int error = posix_fallocate(file->lock_file_.get(), 0, kLockFileSize); error != 0)
    return ErrnoStatus(error, "LMDB");
  FEEDFS_ASSIGN(file->file_, OpenFile(path, O_RDWR | O_CREAT));
  return file;
}

bool SharedFile::IsInPlace() const {
  return IsFileAt(file_.get(), path_) && IsFileAt(lock_file_.get(), path_ + "-lock");
}

void SharedFile::Remove() const {
  if (IsFileAt(file_.get(), path_)) unlink(path_.c_str());
}

void SharedFile::Hold() {
  holder_.lock();
  TEMP_FAILURE_RETRY(flock(file_.get(), LOCK_EX));
}

void SharedFile::Release() {
  flock(file_.get(), LOCK_UN);
  holder_.unlock();
}

Blame::Blame(const SharedFile* file) : before_(blamed) {
  if (file != nullptr) blamed = file;
}
Blame::~Blame() { blamed = before_; }

Deadline::Deadline(const SharedFile* file) {
  if (file == nullptr) return;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGABRT;
  event._sigev_un._tid = ThreadId();
  timer_t timer{};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) return;
  timer_ = timer;
  timer_settime(timer, 0, &kLongestWait, nullptr);
}

Deadline::~Deadline() {
  if (timer_) timer_delete(*timer_);
}

AsReader::AsReader(const SharedFile* file) { pretended_id = file != nullptr ? file->reader_id() : 0; }
AsReader::~AsReader() { pretended_id = 0; }

}  // namespace feedfs::lmdb

// It takes the place of the C library's, for AsReader.
extern "C" __attribute__((no_sanitize("address", "thread"))) pid_t getpid() noexcept {
  return feedfs::lmdb::pretended_id != 0 ? feedfs::lmdb::pretended_id
                                         : static_cast<pid_t>(syscall(SYS_getpid));
}
