#include "archives/codecs/byte_stream.h"

#include <algorithm>

namespace feedfs {

Result<std::string_view> StreamCursor::Peek() {
  if (rest_.empty()) {
    FEEDFS_ASSIGN(rest_, stream_.Next());
  }
  return rest_;
}

Result<std::string_view> StreamCursor::Take(size_t count) {
  joined_.clear();
  while (joined_.size() < count) {
    FEEDFS_ASSIGN(std::string_view bytes, Peek());
    if (bytes.empty()) break;
    bytes = bytes.substr(0, count - joined_.size());
    Consume(bytes.size());
    if (bytes.size() == count) return bytes;
    joined_ += bytes;
  }
  return std::string_view(joined_);
}

Status StreamCursor::Pass(uint64_t count) {
  if (Skip(count)) return {};
  while (count > 0) {
    FEEDFS_ASSIGN(const std::string_view bytes, Peek());
    if (bytes.empty()) break;
    const uint64_t some = std::min<uint64_t>(count, bytes.size());
    Consume(some);
    count -= some;
  }
  return {};
}

Result<std::string_view> StreamCursor::Next() {
  FEEDFS_ASSIGN(const std::string_view bytes, Peek());
  Consume(bytes.size());
  return bytes;
}

bool StreamCursor::Skip(uint64_t count) {
  if (count > rest_.size() && !stream_.Skip(count - rest_.size())) return false;
  rest_.remove_prefix(std::min<uint64_t>(count, rest_.size()));
  consumed_ += count;
  return true;
}

uint64_t LittleEndian(std::string_view bytes, size_t offset, size_t size) {
  uint64_t value = 0;
  for (size_t i = 0; i < size && offset + i < bytes.size(); ++i)
    value |= uint64_t{static_cast<unsigned char>(bytes[offset + i])} << (8 * i);
  return value;
}

Status DamagedAt(uint64_t offset, std::string_view why) {
  return BadArchiveError("it is damaged at offset {} ({})", offset, why);
}

}  // namespace feedfs
