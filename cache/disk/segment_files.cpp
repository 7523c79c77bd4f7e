#include "cache/disk/segment_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/frame.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr size_t kMaxOpenSegments = 256;
constexpr uint64_t kMaxTocSize = kGiB;

}  // namespace

std::string EncodeTocHeader(const CacheOwner& owner) {
  return Frame(Encoder().Fixed64(owner.id).String(owner.name).bytes());
}

std::string EncodeTocRun(std::span<const Extent> extents) {
  Encoder records;
  for (const Extent& extent : extents) records.String(extent.Key()).String(extent.Value());
  return Frame(records.bytes());
}

std::string SegmentFiles::DataPath(SegmentId id) const {
  return fmt::format("{}/{:016x}.data", directory_, id);
}
std::string SegmentFiles::TocPath(SegmentId id) const {
  return fmt::format("{}/{:016x}.toc", directory_, id);
}
bool SegmentFiles::Exists() const { return access(directory_.c_str(), F_OK) == 0; }
bool SegmentFiles::HasData(SegmentId id) const { return access(DataPath(id).c_str(), F_OK) == 0; }

std::vector<SegmentId> SegmentFiles::List() const {
  std::vector<SegmentId> ids;
  for (const std::string& name : NamesIn(directory_)) {
    const std::optional<SegmentId> id = ParseUnsigned(name.substr(0, name.find('.')), 16);
    if (id && (ids.empty() || ids.back() != *id)) ids.push_back(*id);
  }
  return ids;
}

std::optional<TableOfContents> SegmentFiles::ReadToc(SegmentId id) const {
  struct stat data {};
  const Result<std::string> bytes = ReadFile(TocPath(id), kMaxTocSize);
  if (!bytes.ok()) return std::nullopt;
  Decoder file(*bytes);
  std::optional<Decoder> header = TakeFrame(file);
  if (!header) return std::nullopt;
  (void)stat(DataPath(id).c_str(), &data);

  TableOfContents toc;
  toc.segment = {.id = id,
                 .owner = {header->Fixed64(), std::string(header->String())},
                 .bytes = RoundUp(data.st_size, kDiskBlock) + RoundUp(bytes->size(), kDiskBlock),
                 .last_used = data.st_mtim.tv_sec * 1000};
  while (std::optional<Decoder> run = TakeFrame(file)) {
    while (!run->rest().empty()) {
      const std::string_view key = run->String();
      if (auto extent = Extent::Decode(key, run->String())) toc.extents.push_back(*std::move(extent));
    }
  }
  return toc;
}

void SegmentFiles::Remove(SegmentId id) {
  unlink(DataPath(id).c_str());
  unlink(TocPath(id).c_str());
  std::vector<std::shared_ptr<const Fd>> closed_after_unlocking;
  const Lock lock(mutex_);
  for (const bool direct : {false, true}) {
    if (auto node = open_.extract({id, direct})) closed_after_unlocking.push_back(std::move(node.mapped()));
  }
}

Result<std::shared_ptr<const Fd>> SegmentFiles::OpenData(SegmentId id, bool direct) {
  Lock lock(mutex_);
  if (const auto found = open_.find({id, direct}); found != open_.end()) return found->second;
  lock.unlock();
  FEEDFS_ASSIGN(Fd file, OpenFile(DataPath(id), O_RDONLY | O_NOATIME | (direct ? O_DIRECT : 0)));
  // What follows an extent in its segment is seldom what is read next.
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_RANDOM);
  auto shared = std::make_shared<const Fd>(std::move(file));
  lock.lock();
  if (open_.size() >= kMaxOpenSegments) open_.erase(open_.begin());
  open_[{id, direct}] = shared;
  return shared;
}

void SegmentFiles::CloseRemoved() {
  Lock lock(mutex_);
  const auto open = open_;
  lock.unlock();
  for (const auto& [id, file] : open) {
    struct stat info {};
    if (fstat(file->get(), &info) == 0 && info.st_nlink > 0) continue;
    const Lock erasing(mutex_);
    open_.erase(id);
  }
}

}  // namespace feedfs
