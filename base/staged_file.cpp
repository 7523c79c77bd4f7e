#include "base/staged_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>

namespace feedfs {

Result<StagedFile> StagedFile::Beside(const std::string& target) {
  std::string aside = target + ".XXXXXX";
  Fd file(mkostemp(aside.data(), O_CLOEXEC));
  if (!file.valid()) return ErrnoStatus(errno, target);
  return StagedFile(target, std::move(aside), std::move(file));
}

StagedFile::~StagedFile() {
  if (file_.valid()) unlink(aside_.c_str());
}

Status StagedFile::Publish() {
  if (fsync(file_.get()) != 0 || rename(aside_.c_str(), target_.c_str()) != 0)
    return ErrnoStatus(errno, target_);
  file_ = Fd();
  return {};
}

Status WriteOutput(const std::string& path, std::string_view bytes, mode_t umask) {
  if (struct stat info{}; stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode)) {
    const std::unique_ptr<FILE, int (*)(FILE*)> stream(std::fopen(path.c_str(), "we"), std::fclose);
    const bool written = stream && std::fwrite(bytes.data(), 1, bytes.size(), stream.get()) == bytes.size() &&
                         std::fflush(stream.get()) == 0;
    return written ? Status() : ErrnoStatus(errno, path);
  }
  FEEDFS_ASSIGN(StagedFile staged, StagedFile::Beside(ResolvePath(path)));
  (void)fchmod(staged.file().get(), 0666 & ~umask);
  FEEDFS_TRY(WriteAt(staged.file(), 0, bytes));
  return staged.Publish();
}

}  // namespace feedfs
