#include "views/store/view_store.h"

#include <fcntl.h>
#include <sys/file.h>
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

std::string ViewStore::FileOf(const std::string& view) const {
  return fmt::format("{}/{}{}", directory_, view, kSuffix);
}

ViewHistory ViewStore::HistoryOf(const std::string& view) const {
  return ViewHistory(fmt::format("{}/{}.versions", directory_, view));
}

// Where a directory cannot be locked, as on NFS, the history still overwrites nothing.
Fd ViewStore::LockDirectory(int how) const {
  Result<Fd> directory = OpenFile(directory_, O_RDONLY | O_DIRECTORY);
  while (directory.ok() && flock(directory->get(), how) != 0 && errno == EINTR) {
  }
  return directory.ok() ? *std::move(directory) : Fd();
}

ViewStore::Named ViewStore::Parse(const std::string& name) const {
  const size_t mark = name.rfind('@');
  const std::optional<uint64_t> version =
      mark == std::string::npos ? std::nullopt : ParseUnsigned(name.substr(mark + 1));
  const auto exists = [&](const std::string& view) {
    return CheckName(view).ok() && access(FileOf(view).c_str(), F_OK) == 0;
  };
  if (!version || exists(name) || !exists(name.substr(0, mark))) return {name};
  return {name.substr(0, mark), version};
}

std::string ViewStore::PathOf(const std::string& name) const {
  const auto [view, version] = Parse(name);
  if (!version) return FileOf(view);
  const ViewHistory history = HistoryOf(view);
  return *version == history.current() ? FileOf(view) : history.PathOf(*version);
}

Status ViewStore::NoSuchView(const std::string& name) const {
  if (const auto [view, version] = Parse(name); version)
    return NotFoundError("{} has no version {}; 'feedfs view log {}' names those it has", view, *version,
                         ShellQuote(view));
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
  const auto [view, version] = Parse(name);
  if (!CheckName(view).ok()) return NoSuchView(name);
  Fd lock = version ? LockDirectory(LOCK_SH) : Fd();
  Result<Fd> file = OpenFile(PathOf(name), O_RDONLY);
  lock = Fd();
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

Status ViewStore::CheckWritable(const std::string& name, bool replace) const {
  FEEDFS_TRY(CheckName(name));
  if (const auto [view, version] = Parse(name); version)
    return InvalidError("{} means a version of {}, which cannot be changed; give a name without the @{}",
                        name, view, *version);
  return !replace && access(FileOf(name).c_str(), F_OK) == 0 ? Taken(name) : Status();
}

Result<std::vector<ViewStore::Version>> ViewStore::VersionsOf(const std::string& name) const {
  const std::string view = ViewOf(name);
  const Fd lock = LockDirectory(LOCK_SH);
  if (!CheckName(view).ok() || access(FileOf(view).c_str(), F_OK) != 0) return NoSuchView(view);
  const ViewHistory history = HistoryOf(view);
  std::vector<Version> versions;
  const auto add = [&](uint64_t number, const std::string& path) {
    struct stat info {};
    if (stat(path.c_str(), &info) != 0) return;
    const std::string plain = fmt::format("{}@{}", view, number);
    versions.push_back(
        {number, Parse(plain).version ? plain : fmt::format("{}@0{}", view, number), info.st_mtime});
  };
  for (const uint64_t number : history.earlier()) add(number, history.PathOf(number));
  add(history.current(), FileOf(view));
  return versions;
}

Result<std::shared_ptr<Catalog>> ViewStore::Save(const std::string& name, bool replace, const Writer& write,
                                                 const Checker& check) const {
  const auto explained = [&](const Status& status) {
    if (status.code() != Code::kNoSpace && status.cause().second == 0) return status;
    return status.Wrap("cannot store the view in " + directory_ + ": ",
                       "; make room, or choose another --data-dir");
  };
  FEEDFS_TRY(CheckWritable(name, true));
  if (const Status made = MakeDirectories(directory_); !made.ok()) return explained(made);
  RemoveAbandoned();
  Result<StagedFile> staged = StagedFile::Beside(PathOf(name));
  const Status written = staged.ok() ? write(staged->file()) : staged.status();
  Result<std::unique_ptr<Catalog>> opened = written.ok() ? Catalog::Open(staged->file()) : written;
  if (!opened.ok()) return explained(opened.status());
  std::shared_ptr<Catalog> view = *std::move(opened);
  const Result<bool> is_new_version = check(view);
  if (!is_new_version.ok()) return explained(is_new_version.status());
  const Fd lock = LockDirectory(LOCK_EX);
  if (replace && *is_new_version && HasContents(FileOf(name))) {
    if (const Status kept = HistoryOf(name).Keep(FileOf(name)); !kept.ok()) return explained(kept);
  }
  const Status published = staged->Publish({.replace = replace});
  if (published.ok()) return view;
  return published.code() == Code::kInvalid && !replace ? Taken(name) : explained(published);
}

Status ViewStore::Remove(const std::string& name) const {
  const Fd lock = LockDirectory(LOCK_EX);
  const auto [view, version] = Parse(name);
  if (!CheckName(view).ok()) return NoSuchView(name);
  const ViewHistory history = HistoryOf(view);
  if (version == history.current())
    return InvalidError(
        "{} is the current version; 'feedfs view rm {}' removes the view with all its versions", name,
        ShellQuote(view));
  if (version) return IsIn(*version, history.earlier()) ? history.Remove(*version) : NoSuchView(name);
  if (unlink(FileOf(view).c_str()) == 0) return history.RemoveAll();
  return errno == ENOENT ? NoSuchView(name) : ErrnoStatus(errno, "cannot remove " + FileOf(view));
}

Result<uint64_t> ViewStore::Prune(const std::string& name, uint64_t last) const {
  const Fd lock = LockDirectory(LOCK_EX);
  if (Parse(name).version)
    return InvalidError("prune takes a view's name; for one version, run 'feedfs view rm {}'",
                        ShellQuote(name));
  if (!CheckName(name).ok() || access(FileOf(name).c_str(), F_OK) != 0) return NoSuchView(name);
  const ViewHistory history = HistoryOf(name);
  const uint64_t surplus = Excess(history.earlier().size() + 1, last);
  for (uint64_t i = 0; i < surplus; ++i) FEEDFS_TRY(history.Remove(history.earlier()[i]));
  return surplus;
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
