#include "views/store/view_history.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/staged_file.h"
#include "base/text.h"

namespace feedfs {

ViewHistory::ViewHistory(std::string folder) : folder_(std::move(folder)) {
  for (const std::string& name : NamesIn(folder_)) {
    const auto [stem, ending] = SplitAt(name, '.');
    const std::optional<uint64_t> version = ParseUnsigned(stem);
    if (version && ending == "view") earlier_.push_back(*version);
    if (version && (ending == "view" || ending == "pruned")) current_ = std::max(current_, *version + 1);
  }
  std::ranges::sort(earlier_);
}

std::string ViewHistory::PathOf(uint64_t version) const {
  return fmt::format("{}/{}.view", folder_, version);
}

Status ViewHistory::Keep(const std::string& view) const {
  FEEDFS_TRY(MakeDirectories(folder_));
  if (link(view.c_str(), PathOf(current_).c_str()) == 0) {
    FEEDFS_ASSIGN(const Fd folder, OpenFile(folder_, O_RDONLY | O_DIRECTORY));
    return fsync(folder.get()) == 0 || errno == EINVAL ? Status() : ErrnoStatus(errno, folder_);
  }
  // Some filesystems have no links.
  FEEDFS_ASSIGN(const Fd file, OpenFile(view, O_RDONLY));
  FEEDFS_ASSIGN(const Mapping bytes, Mapping::Of(file));
  FEEDFS_ASSIGN(StagedFile copy, StagedFile::Beside(PathOf(current_)));
  FEEDFS_TRY(WriteAt(copy.file(), 0, bytes.bytes()));
  return copy.Publish({.replace = false});
}

Status ViewHistory::Remove(uint64_t version) const {
  if (version + 1 == current_)
    FEEDFS_TRY(OpenFile(fmt::format("{}/{}.pruned", folder_, version), O_WRONLY | O_CREAT).status());
  return unlink(PathOf(version).c_str()) == 0 ? Status()
                                              : ErrnoStatus(errno, "cannot remove " + PathOf(version));
}

Status ViewHistory::RemoveAll() const {
  std::error_code error;
  std::filesystem::remove_all(folder_, error);
  return error ? ErrnoStatus(error.value(), "cannot remove " + folder_) : Status();
}

}  // namespace feedfs
