#include "base/coding.h"
#include "prefetch/readahead/large_files.h"
#include "prefetch/readahead/parquet_files.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

constexpr uint64_t kChunk = 3 * kMiB;
constexpr uint64_t kColumns = 4;
constexpr uint64_t kGroups = 5;
constexpr uint64_t kFileSize = kGroups * kColumns * kChunk + kMiB;

ByteRange ChunkAt(uint64_t group, uint64_t column) {
  return {4 + (group * kColumns + column) * kChunk, 4 + (group * kColumns + column + 1) * kChunk};
}

// A field begins with its number's distance from the last, and its type.
std::string Footer(size_t padding = 10) {
  Encoder out;
  out.Raw("\x15\x02")
      .Raw("\x18")
      .String(std::string(padding, 'x'))
      .Raw("\x29")
      .Raw({std::string(1, kGroups << 4 | 12)});
  for (uint64_t group = 0; group < kGroups; ++group) {
    out.Raw("\x19").Raw(std::string(1, kColumns << 4 | 12));
    for (uint64_t column = 0; column < kColumns; ++column) {
      const uint64_t begin = ChunkAt(group, column).begin;
      out.Raw("\x3c\x76")
          .Varint(2 * kChunk)
          .Raw("\x26")
          .Varint(2 * (begin + 100))
          .Raw("\x26")
          .Varint(2 * begin)
          .Raw({"\0\0", 2});
    }
    out.Raw({"\0", 1});
  }
  std::string footer = out.Raw({"\0", 1}).Take();
  const size_t size = footer.size();
  for (int i = 0; i < 4; ++i) footer += static_cast<char>(size >> (8 * i));
  return footer + "PAR1";
}

TEST(ParquetFooter, GivesTheChunksOrNothing) {
  const std::vector<ColumnChunk> chunks = ReadColumnChunks("data" + Footer(), kFileSize);
  ASSERT_EQ(chunks.size(), kGroups * kColumns);
  EXPECT_EQ(chunks[6].range, ChunkAt(1, 2));
  EXPECT_EQ(chunks[6].column, 2);
  Random random(0);
  for (int round = 0; round < 5000; ++round) {
    std::string damaged = Footer();
    for (int i = 0; i < 3; ++i)
      damaged[random.Below(damaged.size() - 4)] = static_cast<char>(random.Below(256));
    uint64_t end = 0;
    for (const ColumnChunk& chunk : ReadColumnChunks(damaged, kFileSize)) {
      ASSERT_TRUE(std::exchange(end, chunk.range.end) <= chunk.range.begin && end <= kFileSize);
    }
  }
}

TEST(ParquetFiles, OnlyTheColumnsThatAreReadAreFetched) {
  const Entry entry{.id = 1, .name = "t.parquet", .size = kFileSize};
  const std::string footer = Footer(100'000);
  ParquetFiles files(16 * kMiB);
  EXPECT_FALSE(files.OnRead(entry, {0, 4096}, {}));
  std::vector<ByteRange> fetched;
  const auto read = [&](ByteRange range) {
    const ParquetFiles::Advice advice = files.OnRead(entry, range, {}).value();
    if (!advice.tail.empty()) advice.footer->Set(footer.substr(footer.size() - advice.tail.size()));
    fetched.insert(fetched.end(), advice.ahead.begin(), advice.ahead.end());
  };
  read({kFileSize - 4096, kFileSize});
  for (uint64_t group = 0; group < 3; ++group) {
    // The kernel reads on into the next column.
    for (uint64_t at = ChunkAt(group, 1).begin; at < ChunkAt(group, 1).end + kMiB; at += 128 * kKiB)
      read({at, at + 128 * kKiB});
  }
  EXPECT_THAT(fetched, testing::IsSupersetOf({ChunkAt(2, 1), ChunkAt(3, 1), ChunkAt(4, 1)}));
  for (const ByteRange range : fetched)
    EXPECT_TRUE(ChunkAt(range.begin / kChunk / kColumns, 1).Contains(range));
}

TEST(LargeFiles, FilesOfAKindThatIsReadWholeGetAHeadStartWhileThatLasts) {
  LargeFiles files([] { return 128 * kMiB; });
  EntryId id = 0;
  const auto read = [&](const char* name, uint64_t bytes) {
    const Entry entry{.id = ++id, .name = name, .size = 8 * kMiB};
    const ByteRange first = files.OnRead(entry, {0, 4096}, {}).ahead;
    for (uint64_t at = 4096; at < bytes; at += 4096) files.OnRead(entry, {at, at + 4096}, {});
    return first.size();
  };
  EXPECT_EQ(read("a.npy", 8 * kMiB) + read("b.npy", 8 * kMiB) + read("c.mp4", 0), 0);
  EXPECT_EQ(read("d.npy", 8 * kMiB), 8 * kMiB);
  uint64_t wasted = 0;
  for (int i = 0; i < 50; ++i) wasted += read("e.npy", 0);
  EXPECT_EQ(wasted, 3 * 8 * kMiB);
}

}  // namespace
}  // namespace feedfs::test
