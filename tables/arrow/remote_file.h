// The file that feedfs has, as Arrow reads one.
#pragma once

#include <arrow/io/interfaces.h>

#include <optional>
#include <span>

#include "base/byte_range.h"

namespace feedfs {

// For one thread.
class RemoteFile : public arrow::io::RandomAccessFile {
 public:
  explicit RemoteFile(int64_t size) : size_(size) {}

  // Each byte is going to be read, in order.
  void ExpectAll() { goes_on_ = true; }
  static void Expect(std::span<const ByteRange> ranges);
  // Where `bytes` lie in the file, if they are part of what a Read gave.
  std::optional<uint64_t> OffsetOf(std::string_view bytes) const;

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override;
  arrow::Result<int64_t> Read(int64_t count, void* out) override;
  arrow::Status Seek(int64_t position) override;
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Result<int64_t> GetSize() override { return size_; }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }

 private:
  const int64_t size_;
  int64_t position_ = 0;
  bool goes_on_ = false;
  std::vector<std::pair<std::weak_ptr<arrow::Buffer>, uint64_t>> given_;  // With their offsets.
};

}  // namespace feedfs
