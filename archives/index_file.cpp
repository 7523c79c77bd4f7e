#include "archives/index_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "base/clock.h"
#include "base/frame.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr std::string_view kSuffix = ".index";
constexpr Duration kLockInterval = 50ms;

}  // namespace

IndexFile::IndexFile(const std::string& directory, const Subject& subject,
                     const std::atomic<bool>& cancelled) {
  const std::string path = directory + "/" + HashTo128(subject.place).ToHex() + std::string(kSuffix);
  Result<Fd> file = OpenFile(path, O_RDWR | O_CREAT);
  failure_ = file.status();
  if (!file.ok()) return;
  file_ = *std::move(file);
  while (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK || cancelled) {
      failure_ = ErrnoStatus(errno, path);
      return;
    }
    std::this_thread::sleep_for(kLockInterval);
  }
  const std::string header = Encoder().String(subject.source).String(subject.version).Take();
  failure_ = Load(subject.version);
  if (size_ == 0) Write(header);
}

Status IndexFile::Load(const std::string& version) {
  FEEDFS_ASSIGN(const std::string bytes, ReadToEnd(file_.get(), "an index", UINT64_MAX / 2));
  Decoder records(bytes);
  std::optional<Decoder> header = TakeFrame(records);
  if (header) header->String();
  for (const bool is_current = header && header->String() == version; is_current;) {
    size_ = bytes.size() - records.rest().size();
    std::optional<Decoder> record = TakeFrame(records);
    if (!record) break;
    const Hash128 key{record->Fixed64(), record->Fixed64()};
    stored_[key].emplace_back(record->rest());
  }
  if (size_ < bytes.size() && ftruncate(file_.get(), static_cast<off_t>(size_)) != 0)
    return ErrnoStatus(errno, "an index");
  return {};
}

// After one failure nothing more is written, since a later record must not seem to follow an earlier one.
void IndexFile::Write(std::string_view record) {
  if (!failure_.ok()) return;
  const std::string frame = Frame(record);
  failure_ = WriteAt(file_, size_, frame);
  size_ += frame.size();
}

std::vector<std::string> IndexFile::Take(const Hash128& key) {
  const Lock lock(mutex_);
  auto node = stored_.extract(key);
  return node ? std::move(node.mapped()) : std::vector<std::string>();
}

void IndexFile::Append(const Hash128& key, std::string_view record) {
  const std::string keyed = Encoder().Fixed64(key.high).Fixed64(key.low).Raw(record).Take();
  const Lock lock(mutex_);
  Write(keyed);
}

Status IndexFile::failure() {
  const Lock lock(mutex_);
  return failure_;
}

std::vector<StoredIndex> ListIndexes(const std::string& directory) {
  std::vector<StoredIndex> indexes;
  for (const std::string& name : NamesIn(directory)) {
    StoredIndex index{.path = (directory + "/").append(name)};
    const Result<Fd> file = OpenFile(index.path, O_RDONLY);
    struct stat info {};
    if (!name.ends_with(kSuffix) || !file.ok() || fstat(file->get(), &info) != 0) continue;
    index.bytes = info.st_blocks * 512;
    std::string start(std::min<uint64_t>(info.st_size, 8 * kKiB), '\0');
    Decoder records(ReadAt(*file, 0, start).ok() ? start : std::string_view());
    if (std::optional<Decoder> header = TakeFrame(records)) index.source = header->String();
    indexes.push_back(std::move(index));
  }
  return indexes;
}

}  // namespace feedfs
