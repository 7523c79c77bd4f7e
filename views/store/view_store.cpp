#include "views/store/view_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/staged_file.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr std::string_view kSuffix = ".view";
constexpr size_t kLongestName = 200;
constexpr time_t kAbandonedAfter = 24 * 3600;

Status Taken(const std::string& name) {
  return InvalidError("there is a view called '{}' already; choose another name, or replace it with --force",
                      name);
}

}  // namespace

Result<std::string> LocateDataDirectory(const std::string& data_dir) {
  return LocateUserDirectory(data_dir, "--data-dir", "FEEDFS_DATA_DIR", "XDG_DATA_HOME", "~/.local/share");
}

Result<ViewStore> ViewStore::Locate(const std::string& data_dir) {
  FEEDFS_ASSIGN(const std::string root, LocateDataDirectory(data_dir));
  return ViewStore(root + "/views");
}

Status ViewStore::CheckName(std::string_view name) {
  if (!name.empty() && name.size() <= kLongestName && !name.starts_with('.') && !name.starts_with('-') &&
      !Has(name, '/') && Printable(name) == name && Trim(name) == name) {
    return {};
  }
  return InvalidError(
      "'{}' cannot be a view's name; choose one such as dogs-10, of at most {} bytes, "
      "with no slash, and no dot or dash first",
      name.substr(0, kLongestName), kLongestName);
}

std::string ViewStore::PathOf(const std::string& name) const {
  return fmt::format("{}/{}{}", directory_, name, kSuffix);
}

Status ViewStore::NoSuchView(const std::string& name) const {
  return NotFoundError("there is no view '{}' in {}; 'feedfs view list' names those there are", name,
                       directory_);
}

Result<std::vector<std::string>> ViewStore::Names() const {
  if (const auto folder = OpenFile(directory_, O_RDONLY | O_DIRECTORY);
      !folder.ok() && folder.status().code() != Code::kNotFound) {
    return folder.status().Wrap("cannot list the views: ", "; check --data-dir");
  }
  std::vector<std::string> names;
  for (std::string name : NamesIn(directory_)) {
    if (!name.ends_with(kSuffix)) continue;
    name.resize(name.size() - kSuffix.size());
    if (CheckName(name).ok()) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

Result<std::shared_ptr<Catalog>> ViewStore::Open(const std::string& name) const {
  if (!CheckName(name).ok()) return NoSuchView(name);
  Result<Fd> file = OpenFile(PathOf(name), O_RDONLY);
  if (file.status().code() == Code::kNotFound) return NoSuchView(name);
  // If another host replaced the file, its pages would vanish from under this one's mapping.
  if (file.ok() && IsOnNetwork(directory_)) file = CopyToScratchFile(*file, "");
  FEEDFS_TRY(file.status());
  Result<std::unique_ptr<Catalog>> catalog = Catalog::Open(*file);
  if (catalog.ok()) return {*std::move(catalog)};
  if (catalog.status().code() != Code::kCorrupt)
    return IoError("cannot open {}: {}", PathOf(name), catalog.status().message());
  return CorruptError(
      "{} is damaged; restore it from a backup, or create or import the view "
      "again with --force",
      PathOf(name));
}

Status ViewStore::CheckFree(const std::string& name) const {
  FEEDFS_TRY(CheckName(name));
  return access(PathOf(name).c_str(), F_OK) == 0 ? Taken(name) : Status();
}

Result<std::shared_ptr<Catalog>> ViewStore::Save(const std::string& name, bool replace, const Writer& write,
                                                 const Checker& check) const {
  const auto explained = [&](const Status& status) {
    if (status.code() == Code::kInvalid || status.code() == Code::kCorrupt) return status;
    return status.Wrap("cannot store the view in " + directory_ + ": ",
                       "; make room, or choose another --data-dir");
  };
  FEEDFS_TRY(CheckName(name));
  if (const Status made = MakeDirectories(directory_); !made.ok()) return explained(made);
  RemoveAbandoned();
  Result<StagedFile> staged = StagedFile::Beside(PathOf(name));
  const Status written = staged.ok() ? write(staged->file()) : staged.status();
  Result<std::unique_ptr<Catalog>> opened = written.ok() ? Catalog::Open(staged->file()) : written;
  if (!opened.ok()) return explained(opened.status());
  std::shared_ptr<Catalog> view = *std::move(opened);
  if (const Status checked = check(view); !checked.ok()) return explained(checked);
  const Status published = staged->Publish({.replace = replace});
  if (published.ok()) return view;
  return published.code() == Code::kInvalid && !replace ? Taken(name) : explained(published);
}

Status ViewStore::Remove(const std::string& name) const {
  if (!CheckName(name).ok()) return NoSuchView(name);
  if (unlink(PathOf(name).c_str()) == 0) return {};
  return errno == ENOENT ? NoSuchView(name) : ErrnoStatus(errno, "cannot remove " + PathOf(name));
}

void ViewStore::RemoveAbandoned() const {
  for (const std::string& name : NamesIn(directory_)) {
    const std::string path = directory_ + "/" + name;
    struct stat info {};
    if (name.starts_with(StagedFile::kPrefix) && stat(path.c_str(), &info) == 0 &&
        time(nullptr) - info.st_mtime > kAbandonedAfter) {
      unlink(path.c_str());
    }
  }
}

}  // namespace feedfs
