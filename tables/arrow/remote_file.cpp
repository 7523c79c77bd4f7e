#include "tables/arrow/remote_file.h"

#include <arrow/buffer.h>
#include <unistd.h>

#include "base/wire.h"
#include "tables/shard.h"

namespace feedfs {
namespace {

void Ask(char kind, std::span<const ByteRange> ranges) {
  Encoder out;
  for (const ByteRange range : ranges) out.Varint(range.begin).Varint(range.end);
  wire::Send(STDIN_FILENO, {&kind, 1}, out.bytes());
}

}  // namespace

void RemoteFile::Expect(std::span<const ByteRange> ranges) { Ask(wire::kExpect, ranges); }

std::optional<uint64_t> RemoteFile::OffsetOf(std::string_view bytes) const {
  const auto address = reinterpret_cast<uintptr_t>(bytes.data());
  for (const auto& [given, offset] : given_) {
    const std::shared_ptr<arrow::Buffer> buffer = given.lock();
    if (buffer && address >= buffer->address() &&
        address + bytes.size() <= buffer->address() + buffer->size())
      return offset + address - buffer->address();
  }
  return std::nullopt;
}

arrow::Result<std::shared_ptr<arrow::Buffer>> RemoteFile::Read(int64_t count) {
  count = std::min(count, size_ - position_);
  if (count <= 0) return arrow::Buffer::FromString("");
  const ByteRange range{static_cast<uint64_t>(position_), static_cast<uint64_t>(position_ + count)};
  Ask(goes_on_ ? wire::kReadOn : wire::kRead, {&range, 1});
  std::optional<std::string> bytes = wire::Receive(STDIN_FILENO);
  if (!bytes) return arrow::Status::IOError("feedfs has gone");
  position_ += count;
  std::shared_ptr<arrow::Buffer> buffer = arrow::Buffer::FromString(*std::move(bytes));
  std::erase_if(given_, [](const auto& given) { return given.first.expired(); });
  given_.emplace_back(buffer, range.begin);
  return buffer;
}

arrow::Result<int64_t> RemoteFile::Read(int64_t count, void* out) {
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> buffer, Read(count));
  std::memcpy(out, buffer->data(), buffer->size());
  return buffer->size();
}

arrow::Status RemoteFile::Seek(int64_t position) {
  if (position < 0 || position > size_) return arrow::Status::Invalid("an offset lies outside the file");
  position_ = position;
  return {};
}

}  // namespace feedfs
