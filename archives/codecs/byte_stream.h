// Bytes that are read once, from front to back, by one thread.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"

namespace feedfs {

class ByteStream {
 public:
  virtual ~ByteStream() = default;
  // Blocks for the next bytes, which live until the next call. Empty at the end.
  virtual Result<std::string_view> Next() = 0;
  // Passes over `count` bytes if that is quicker than reading them, and returns whether it did.
  virtual bool Skip(uint64_t /*count*/) { return false; }
};

class MemoryStream : public ByteStream {
 public:
  explicit MemoryStream(std::string_view bytes) : bytes_(bytes) {}
  Result<std::string_view> Next() override { return std::exchange(bytes_, {}); }

 private:
  std::string_view bytes_;
};

// Lets a parser take a stream in pieces of its own choosing.
class StreamCursor : public ByteStream {
 public:
  explicit StreamCursor(ByteStream& stream) : stream_(stream) {}

  // Some of what comes next; empty only at the end. It lives until all of it is consumed and more is asked
  // for.
  Result<std::string_view> Peek();
  void Consume(size_t count) {
    rest_.remove_prefix(count);
    consumed_ += count;
  }
  // Fewer than `count` only at the end. They live until the next call.
  Result<std::string_view> Take(size_t count);
  // Skips if it can, and else reads. Fewer than `count` only at the end.
  Status Pass(uint64_t count);
  uint64_t consumed() const { return consumed_; }

  Result<std::string_view> Next() override;
  bool Skip(uint64_t count) override;

 private:
  ByteStream& stream_;
  std::string_view rest_;
  std::string joined_;
  uint64_t consumed_ = 0;
};

// The little-endian number of `size` bytes at `offset`. Bytes past the end count as zeros.
uint64_t LittleEndian(std::string_view bytes, size_t offset, size_t size);

// kBadArchive, in the words that follow an archive's name.
Status DamagedAt(uint64_t offset, std::string_view why);

}  // namespace feedfs
