#include "base/staged_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>

#include "base/log.h"
#include "base/units.h"

namespace feedfs {

Result<StagedFile> StagedFile::Beside(const std::string& target) {
  std::string aside = std::string(FolderOf(target)).append(kPrefix) + "XXXXXX";
  Fd file(mkostemp(aside.data(), O_CLOEXEC));
  if (!file.valid()) return ErrnoStatus(errno, target);
  return StagedFile(target, std::move(aside), std::move(file));
}

StagedFile::~StagedFile() {
  if (file_.valid() && !published_) unlink(aside_.c_str());
}

Status StagedFile::Publish(Options options) {
  if (options.sync && fsync(file_.get()) != 0) return ErrnoStatus(errno, target_);
  // Unlike a rename, a link fails if the name is taken. Where there are no links, a check has to do.
  if (options.replace || link(aside_.c_str(), target_.c_str()) != 0) {
    if (!options.replace && access(target_.c_str(), F_OK) == 0) return InvalidError(target_ + " exists");
    published_ = rename(aside_.c_str(), target_.c_str()) == 0;
    if (!published_) return ErrnoStatus(errno, target_);
  }
  const Result<Fd> folder = OpenFile(std::string(FolderOf(target_)) + ".", O_RDONLY | O_DIRECTORY);
  const bool failed = options.sync && folder.ok() && fsync(folder->get()) != 0 && errno != EINVAL;
  return failed ? ErrnoStatus(errno, target_) : Status();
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
  return staged.Publish({});
}

Status SaveOutput(const std::string& place, std::string_view bytes, mode_t umask, std::string_view remedy) {
  if (place == "-") {
    (void)std::fwrite(bytes.data(), 1, bytes.size(), stdout);  // Its errors are looked for at the end.
    return {};
  }
  FEEDFS_TRY(WriteOutput(ExpandTilde(place), bytes, umask).Wrap("cannot write ", remedy));
  LogInfo("wrote {} to {}", FormatSize(bytes.size()), place);
  return {};
}

}  // namespace feedfs
