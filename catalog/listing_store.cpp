#include "catalog/listing_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/hash.h"
#include "base/log.h"
#include "base/staged_file.h"
#include "base/units.h"
#include "catalog/listing_spool.h"

namespace feedfs {
namespace {

constexpr std::string_view kSuffix = ".catalog";
// A file that is being written is never left alone for this many seconds.
constexpr time_t kAbandonedAfter = 600;
constexpr uint64_t kLargestInMemory = 16 * kMiB;

// A catalog is mapped, so it must not change while it is open; a copy with no name cannot.
Result<std::unique_ptr<Catalog>> OpenCopy(const Fd& file, const std::string& directory) {
  FEEDFS_ASSIGN(const uint64_t size, FileSize(file));
  Result<Fd> copy = CopyToScratchFile(file, size <= kLargestInMemory ? "" : directory);
  if (!copy.ok()) copy = CopyToScratchFile(file, "");
  FEEDFS_TRY(copy.status());
  return Catalog::Open(*copy);
}

Result<std::unique_ptr<Catalog>> OpenCatalog(const std::string& path, const std::string& directory) {
  FEEDFS_ASSIGN(const Fd file, OpenFile(path, O_RDONLY));
  return OpenCopy(file, directory);
}

Status WriteCatalog(ListingSpool& spool, const CatalogInfo& info, const Fd& file) {
  FEEDFS_ASSIGN(const auto writer, CatalogWriter::Create(file));
  FEEDFS_TRY(spool.WriteTo(*writer));
  return writer->Finish(info);
}

// Lists into `path` in `directory`, or into memory if both are empty. Sets `disk_failed` if a failure is the
// directory's rather than the source's.
Result<Fd> ListInto(const std::string& directory, const std::string& path, Source& source,
                    const ListingOptions& options, bool& disk_failed) {
  disk_failed = true;
  FEEDFS_ASSIGN(Fd scratch, OpenScratchFile(directory));
  ListingSpool spool(std::move(scratch), options.keep_junk, options.progress);
  CatalogInfo info{.source = source.name(), .origins = {{source.address()}}, .listed_at = WallNow()};
  Result<std::string> root = source.List(spool);
  disk_failed = root.ok() || spool.failed();
  FEEDFS_ASSIGN(info.origins.front().root, std::move(root));
  if (!path.empty()) {
    FEEDFS_ASSIGN(StagedFile staged, StagedFile::Beside(path));
    FEEDFS_TRY(WriteCatalog(spool, info, staged.file()));
    FEEDFS_TRY(staged.Publish({.sync = false}));  // After a power cut the checksum tells.
    return OpenFile(staged.file().ProcPath(), O_RDONLY);
  }
  FEEDFS_ASSIGN(Fd file, OpenScratchFile(""));
  FEEDFS_TRY(WriteCatalog(spool, info, file));
  return file;
}

Result<std::unique_ptr<Catalog>> OpenInPlace(const std::string& path) {
  FEEDFS_ASSIGN(const Fd file, OpenFile(path, O_RDONLY));
  return Catalog::Open(file);
}

Status WithOfflineHint(const Status& failure, const std::string& path) {
  const Result<std::unique_ptr<Catalog>> stored = OpenInPlace(path);
  if (!stored.ok() || IsLocalPath((*stored)->info().source)) return failure;
  return failure.Wrap("", "; or add --offline to use the listing from " +
                              FormatAge((*stored)->info().listed_at) + " and what is cached");
}

}  // namespace

Result<Snapshot> ListingStore::Load(Source& source, const ListingOptions& options) const {
  const std::string path =
      fmt::format("{}/{}{}", directory_,
                  HashTo128(source.address().identity(), options.keep_junk ? 1 : 0).ToHex(), kSuffix);
  if (options.offline || options.max_age > Duration::zero()) {
    Result<std::unique_ptr<Catalog>> stored = OpenCatalog(path, directory_);
    if (stored.ok()) {
      const std::chrono::milliseconds age(WallNow() - (*stored)->info().listed_at);
      if (options.offline || (age >= age.zero() && age < options.max_age)) {
        utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // For Prune.
        return Snapshot{*std::move(stored), true};
      }
    } else if (stored.status().code() == Code::kCorrupt) {
      const std::string damaged = "the stored listing of " + source.name() + " is damaged; ";
      if (options.offline) return CorruptError(damaged + "run once without --offline");
      LogWarning(damaged + "listing afresh");
    } else if (options.offline) {
      return NotFoundError(
          "no listing of {} is stored in {}; run once without --offline, "
          "with the same --endpoint-url and --cache-dir",
          source.name(), directory_);
    }
  }

  RemoveAbandoned();
  bool disk_failed = false;
  Result<Fd> file = ListInto(directory_, path, source, options, disk_failed);
  const bool in_memory = !file.ok() && disk_failed;
  if (in_memory) {
    LogWarning("keeping the listing in memory, since it cannot be stored: " + file.status().message());
    file = ListInto("", "", source, options, disk_failed);
  }
  if (!file.ok()) return WithOfflineHint(file.status(), path);
  // A quarter of the cache's default size.
  if (struct statvfs disk{}; statvfs(directory_.c_str(), &disk) == 0)
    Prune((disk.f_bavail * disk.f_frsize + TotalBytes()) / 8);
  FEEDFS_ASSIGN(std::unique_ptr<Catalog> catalog,
                in_memory ? Catalog::Open(*file) : OpenCopy(*file, directory_));
  return Snapshot{std::move(catalog), false};
}

void ListingStore::Prune(uint64_t budget) const {
  std::vector<std::tuple<time_t, int64_t, uint64_t, std::string>> listings;
  for (const std::string& name : NamesIn(directory_)) {
    const std::string path = directory_ + "/" + name;
    if (struct stat info{}; name.ends_with(kSuffix) && stat(path.c_str(), &info) == 0)
      listings.emplace_back(info.st_mtim.tv_sec, info.st_mtim.tv_nsec, info.st_blocks * 512, path);
  }
  std::ranges::sort(listings, std::greater());
  uint64_t kept = 0;
  for (const auto& [seconds, nanoseconds, bytes, path] : listings) {
    if (kept > 0 && kept + bytes > budget) {
      unlink(path.c_str());
    } else {
      kept += bytes;
    }
  }
}

void ListingStore::RemoveAbandoned() const {
  for (const std::string& name : NamesIn(directory_)) {
    const std::string path = directory_ + "/" + name;
    struct stat info {};
    if (!name.ends_with(kSuffix) && stat(path.c_str(), &info) == 0 &&
        time(nullptr) - info.st_mtime > kAbandonedAfter) {
      unlink(path.c_str());
    }
  }
}

std::vector<StoredListing> ListingStore::List() const {
  RemoveAbandoned();
  std::vector<StoredListing> listings;
  for (const std::string& name : NamesIn(directory_)) {
    StoredListing listing{.path = directory_ + "/" + name};
    struct stat info {};
    if (!name.ends_with(kSuffix) || stat(listing.path.c_str(), &info) != 0) continue;
    listing.bytes = info.st_size;
    if (auto catalog = OpenInPlace(listing.path); catalog.ok()) listing.catalog = *std::move(catalog);
    listings.push_back(std::move(listing));
  }
  return listings;
}

uint64_t ListingStore::TotalBytes() const {
  uint64_t bytes = 0;
  for (const std::string& name : NamesIn(directory_)) {
    if (struct stat info{}; stat((directory_ + "/" + name).c_str(), &info) == 0)
      bytes += info.st_blocks * 512;
  }
  return bytes;
}

}  // namespace feedfs
