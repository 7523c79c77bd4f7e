#include "cache/disk/segment_writer.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "base/random_id.h"

namespace feedfs {
namespace {

constexpr size_t kPackingSize = 4 * kMiB;

// It is kept, since faulting in fresh pages costs more than filling them.
std::span<char> PackingSpace() {
  struct alignas(kDiskBlock) Blocks {
    std::array<char, kPackingSize> bytes;
  };
  thread_local const auto blocks = std::make_unique_for_overwrite<Blocks>();
  return blocks->bytes;
}

uintptr_t Address(const char* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

bool IsAligned(std::string_view bytes) {
  return Address(bytes.data()) % kDiskBlock == 0 && bytes.size() % kDiskBlock == 0;
}

// Fails harmlessly on a filesystem that has no direct I/O.
bool SetDirect(const Fd& file, bool direct) {
  const int flags = fcntl(file.get(), F_GETFL);
  const int wanted = direct ? flags | O_DIRECT : flags & ~O_DIRECT;
  return wanted != flags && fcntl(file.get(), F_SETFL, wanted) == 0;
}

Status WriteVector(const Fd& file, uint64_t offset, std::span<iovec> parts) {
  while (!parts.empty()) {
    const int count = static_cast<int>(std::min<size_t>(parts.size(), IOV_MAX));
    const ssize_t written = pwritev(file.get(), parts.data(), count, static_cast<off_t>(offset));
    if (written < 0) {
      const int error = errno;
      if (error == EINTR || (error == EINVAL && SetDirect(file, false))) continue;
      return ErrnoStatus(error, "cannot write");
    }
    offset += written;
    size_t left = written;
    for (; !parts.empty() && parts[0].iov_len <= left; parts = parts.subspan(1)) left -= parts[0].iov_len;
    if (left > 0) parts[0] = {static_cast<char*>(parts[0].iov_base) + left, parts[0].iov_len - left};
  }
  return {};
}

}  // namespace

SegmentWriter::SegmentWriter(const SegmentFiles& files, const CacheOwner& owner)
    : files_(files), id_(RandomId()), toc_header_(EncodeTocHeader(owner)) {}

SegmentWriter::Batch SegmentWriter::Prepare(std::span<const NewExtent> contents) const {
  Batch batch{.contents = contents, .extents = std::vector<Extent>(contents.size())};
  // The aligned ones go first, as they are. The rest are packed behind them.
  for (const bool aligned : {true, false}) {
    for (size_t i = 0; i < contents.size(); ++i) {
      const auto& [object, offset, bytes] = contents[i];
      if (IsAligned(bytes) != aligned) continue;
      batch.extents[i] = {object, {offset, offset + bytes.size()}, id_, data_size_ + batch.data_size};
      batch.data_size += bytes.size();
    }
  }
  batch.data_size = RoundUp(batch.data_size, kDiskBlock);
  const uint64_t toc_size = std::max(toc_size_, toc_header_.size()) + MostTocRunSize(batch.extents);
  batch.segment_bytes = data_size_ + batch.data_size + RoundUp(toc_size, kDiskBlock);
  return batch;
}

Status SegmentWriter::Create() {
  FEEDFS_ASSIGN(toc_, OpenFile(files_.TocPath(id_), O_WRONLY | O_CREAT | O_EXCL));
  FEEDFS_ASSIGN(data_, OpenFile(files_.DataPath(id_), O_WRONLY | O_CREAT | O_EXCL));
  SetDirect(data_, true);
  return {};
}

Status SegmentWriter::WriteData(Batch& batch) {
  std::vector<iovec> parts;
  uint64_t offset = data_size_;
  uint64_t packed = 0;
  const auto flush = [&](uint64_t size) {
    if (size > 0) parts.push_back({PackingSpace().data(), size});
    uint64_t total = 0;
    for (const iovec& part : parts) total += part.iov_len;
    Status status = WriteVector(data_, std::exchange(offset, offset + total), parts);
    parts.clear();
    packed = 0;
    return status;
  };
  for (const NewExtent& content : batch.contents) {
    if (IsAligned(content.bytes))
      parts.push_back({const_cast<char*>(content.bytes.data()), content.bytes.size()});
  }
  for (size_t i = 0; i < batch.contents.size(); ++i) {
    const std::string_view bytes = batch.contents[i].bytes;
    batch.extents[i].ComputeChecksums(bytes);
    for (uint64_t at = IsAligned(bytes) ? bytes.size() : 0; at < bytes.size();) {
      const size_t count = bytes.copy(PackingSpace().data() + packed, kPackingSize - packed, at);
      at += count;
      packed += count;
      if (packed == kPackingSize) FEEDFS_TRY(flush(packed));
    }
  }
  if (packed > 0) std::fill_n(PackingSpace().data() + packed, RoundUp(packed, kDiskBlock) - packed, '\0');
  return flush(RoundUp(packed, kDiskBlock));
}

Status SegmentWriter::Write(Batch& batch) {
  if (!data_.valid()) FEEDFS_TRY(Create());
  FEEDFS_TRY(WriteData(batch));
  const std::string toc = (toc_size_ == 0 ? toc_header_ : "") + EncodeTocRun(batch.extents);
  FEEDFS_TRY(WriteAt(toc_, toc_size_, toc));
  data_size_ += batch.data_size;
  toc_size_ += toc.size();
  return {};
}

}  // namespace feedfs
