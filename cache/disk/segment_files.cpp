#include "cache/disk/segment_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/frame.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr size_t kCheckedAtOnce = 512;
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

uint64_t MostTocRunSize(std::span<const Extent> extents) {
  constexpr uint64_t kRecordSize = 48;  // A key of 24 bytes, a segment's id, and four varints.
  uint64_t size = Frame("").size() + 8;
  for (const Extent& extent : extents) size += kRecordSize + extent.ChecksumsSize();
  return size;
}

bool IsRemoved(const Fd& file) {
  struct stat info {};
  return fstat(file.get(), &info) != 0 || info.st_nlink == 0;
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
  const Result<Fd> data = OpenFile(DataPath(id), O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
  unlink(DataPath(id).c_str());
  unlink(TocPath(id).c_str());
  // A copy of the cache may be made of hard links.
  if (data.ok() && IsRemoved(*data)) std::ignore = ftruncate(data->get(), 0);
  Close(id);
}

void SegmentFiles::Close(SegmentId id) {
  std::vector<std::shared_ptr<const Fd>> closed_after_unlocking;
  Shard& shard = shards_.For(id);
  const Lock lock(shard.mutex);
  for (auto& open : shard.open) {
    if (auto node = open.extract(id)) closed_after_unlocking.push_back(std::move(node.mapped()));
  }
  open_count_ -= closed_after_unlocking.size();
}

Result<std::shared_ptr<const Fd>> SegmentFiles::OpenData(SegmentId id, bool direct) {
  Shard& shard = shards_.For(id);
  std::shared_ptr<const Fd> closed_after_unlocking;
  Lock lock(shard.mutex);
  auto& open = shard.open.at(direct ? 1 : 0);
  if (const auto found = open.find(id); found != open.end()) return found->second;
  lock.unlock();
  FEEDFS_ASSIGN(Fd file, OpenFile(DataPath(id), O_RDONLY | O_NOATIME | (direct ? O_DIRECT : 0)));
  // What follows an extent in its segment is seldom what is read next.
  if (!direct) posix_fadvise(file.get(), 0, 0, POSIX_FADV_RANDOM);
  auto shared = std::make_shared<const Fd>(std::move(file));
  lock.lock();
  if (open_count_ >= most_open_) {
    auto& fuller = shard.open.at(shard.open[0].size() < shard.open[1].size() ? 1 : 0);
    if (fuller.empty()) return shared;
    closed_after_unlocking = std::move(fuller.extract(fuller.begin()).mapped());
    --open_count_;
  }
  if (open.emplace(id, shared).second) ++open_count_;
  return shared;
}

void SegmentFiles::CloseRemoved() {
  std::vector<std::pair<SegmentId, std::shared_ptr<const Fd>>> files;
  for (size_t i = 0; i < shards_.size() && files.size() < kCheckedAtOnce; ++i) {
    Shard& shard = shards_.For(turn_++);
    const Lock lock(shard.mutex);
    for (const auto& open : shard.open) files.insert(files.end(), open.begin(), open.end());
  }
  for (const auto& [id, file] : files) {
    if (IsRemoved(*file)) Close(id);
  }
}

}  // namespace feedfs
