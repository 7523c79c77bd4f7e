// Reads a range of an object from front to back, with many requests in flight ahead of it.
#pragma once

#include <atomic>
#include <optional>

#include "archives/codecs/byte_stream.h"
#include "cache/fetch/fetcher.h"

namespace feedfs {

// Blocks for `range` of `object`.
Status ReadInto(std::string& bytes, Fetcher& fetcher, const ObjectRef& object, ByteRange range,
                const FetchOptions& how);

// How many streams share a Fetcher's memory for reading ahead.
using StreamCount = std::atomic<uint64_t>;

class ObjectStream : public ByteStream {
 public:
  struct Options {
    Priority priority = Priority::kReadAhead;  // Of the bytes that it waits for.
    bool keep = true;                          // In the disk cache.
    uint64_t shortest_skip = UINT64_MAX;
    // If given, all is read, and the end is kBadArchive unless this is its CRC-32.
    std::optional<uint32_t> crc;
  };

  ObjectStream(Fetcher& fetcher, StreamCount& streams, ObjectRef object, ByteRange range, Options options);
  ObjectStream(const ObjectStream&) = delete;
  ~ObjectStream() override { Rest(); }

  // Gives up its share of the memory until it is next read.
  void Rest();

  // Says that all up to the object's offset `end` will be read, and probably no more. Without that, the
  // window grows with what has been read since the last skip.
  void Expect(std::optional<uint64_t> end) { expected_end_ = end; }

  Result<std::string_view> Next() override;
  bool Skip(uint64_t count) override;

 private:
  void ReadAhead();

  Fetcher& fetcher_;
  StreamCount& streams_;
  const ObjectRef object_;
  const ByteRange range_;
  const Options options_;
  std::optional<uint64_t> expected_end_;
  uint64_t position_;
  uint64_t requested_to_;
  uint64_t run_;  // Read since the last skip.
  bool counted_ = false;
  uint32_t crc_ = 0;
  std::string block_;
};

}  // namespace feedfs
