#include <unistd.h>

#include <latch>

#include "base/coding.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/memory_gate.h"
#include "base/text.h"
#include "base/units.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

TEST(Units, SizesAreBinaryHoweverTheyAreSpelt) {
  for (const char* text : {"50G", "50g", "50GB", "50GiB", "50 Gi", " 50G ", "51200M"}) {
    EXPECT_EQ(Must(ParseSize(text)), 50 * kGiB) << text;
  }
  EXPECT_EQ(Must(ParseSize("1.5T")), 1536 * kGiB);
  EXPECT_EQ(Must(ParseSize("4096")), 4096);
}

TEST(Units, OtherTextIsNoSize) {
  for (const char* text :
       {"", "G", "-1G", "1,5G", "1.2.3G", "50X", "50GG", "1G2", "nan", "1e3", "9999999P"}) {
    EXPECT_EQ(ParseSize(text).status().code(), Code::kInvalid) << text;
  }
}

TEST(Units, Durations) {
  EXPECT_EQ(Must(ParseDuration("1h30m")), std::chrono::minutes(90));
  EXPECT_EQ(Must(ParseDuration("0.5s")), std::chrono::milliseconds(500));
  EXPECT_EQ(Must(ParseDuration("12 H")), std::chrono::hours(12));
  EXPECT_EQ(Must(ParseDuration("0")), Duration::zero());
  for (const char* text : {"", "12", "h", "-1s", "1y", "1h30", "99999999d"}) {
    EXPECT_EQ(ParseDuration(text).status().code(), Code::kInvalid) << text;
  }
}

TEST(Units, Formatting) {
  EXPECT_EQ(FormatSize(1023), "1023 B");
  EXPECT_EQ(FormatSize(kMiB - 1), "1.0 MiB");
  EXPECT_EQ(FormatSize(UINT64_MAX), "16.0 EiB");
  EXPECT_EQ(FormatCount(1'001'067, "file"), "1,001,067 files");
  EXPECT_EQ(FormatCount(1, "file"), "1 file");
}

TEST(Text, PrintableKeepsLettersAndDisarmsTheRest) {
  EXPECT_EQ(Printable("café 猫"), "café 猫");
  EXPECT_EQ(Printable("a\nb\x1b[2J"), "a\\nb\\x1b[2J");
  EXPECT_EQ(Printable("\xc2\x9b\xff\xc0\x80"), "\\xc2\\x9b\\xff\\xc0\\x80");
}

TEST(Text, EveryCodePointRoundTrips) {
  for (char32_t code_point = 0; code_point <= 0x10ffff; code_point += 7) {
    std::string text;
    AppendCodePoint(text, code_point);
    std::string_view rest = text;
    const bool surrogate = code_point >= 0xd800 && code_point <= 0xdfff;
    ASSERT_EQ(TakeCodePoint(rest), surrogate ? std::nullopt : std::optional(code_point));
  }
}

TEST(Text, ShellQuote) {
  EXPECT_EQ(ShellQuote("/mnt/data-1"), "/mnt/data-1");
  EXPECT_EQ(ShellQuote("it's $x"), "'it'\\''s $x'");
}

TEST(Coding, RoundTripsAndNoticesEveryTruncation) {
  Random random(1);
  for (int i = 0; i < 200; ++i) {
    const uint64_t number = random.Below(UINT64_MAX) >> random.Below(64);
    const std::string text = random.Bytes(random.Below(200));
    const std::string bytes = Encoder().Varint(number).String(text).Fixed64(number).bytes();
    Decoder whole(bytes);
    EXPECT_EQ(whole.Varint(), number);
    EXPECT_EQ(whole.String(), text);
    EXPECT_EQ(whole.Fixed64(), number);
    EXPECT_TRUE(whole.ok());
    Decoder cut(std::string_view(bytes).substr(0, random.Below(bytes.size())));
    cut.Varint();
    cut.String();
    cut.Fixed64();
    EXPECT_FALSE(cut.ok());
  }
}

// Inode numbers and cache keys depend on these never changing.
TEST(Hash, IsXxh3) {
  EXPECT_EQ(HashTo64(""), 0x2d06800538d394c2);
  EXPECT_EQ(HashTo128("").ToHex(), "99aa06d3014798d86001c324468d497f");
}

TEST(File, ResolvePathFollowsLinksAndKeepsWhatDoesNotExist) {
  const TempDir dir;
  WriteFile(dir / "real/deep/file", "");
  ASSERT_EQ(symlink("real/deep", (dir / "link").c_str()), 0);
  EXPECT_EQ(ResolvePath(dir / "link/./file"), dir / "real/deep/file");
  EXPECT_EQ(ResolvePath(dir / "link/../new//x/"), dir / "real/new/x");
}

TEST(File, IsWithinComparesWholeNames) {
  EXPECT_TRUE(IsWithin("/a/b", "/a"));
  EXPECT_TRUE(IsWithin("/a", "/a"));
  EXPECT_TRUE(IsWithin("/a", "/"));
  EXPECT_FALSE(IsWithin("/ab", "/a"));
}

TEST(ThreadPool, EndsTheThreadsOfABurstUnderATrickleOfTasks) {
  const auto threads = [] {
    return std::ranges::count_if(NamesIn("/proc/self/task"), [](const std::string& id) {
      const Result<std::string> name = ReadFile("/proc/self/task/" + id + "/comm", kKiB);
      return name.ok() && *name == "burst\n";
    });
  };
  ThreadPool pool("burst", 16, std::chrono::milliseconds(20));
  for (int burst = 0; burst < 2; ++burst) {
    std::latch all(17);
    for (int task = 0; task < 16; ++task) pool.Submit([&] { all.arrive_and_wait(); });
    EXPECT_TRUE(Eventually([&] { return threads() == 16; }));
    all.count_down();
    EXPECT_TRUE(Eventually([&] {
      pool.Submit([] {});
      pool.Drain();
      return threads() <= 1;
    }));
    EXPECT_TRUE(Eventually([&] { return threads() == 0; }));
  }
}

TEST(MemoryGate, KeepsToItsBudgetAndStillAdmitsOneInEachLane) {
  MemoryGate gate(100 * kMiB);
  std::atomic<int> inside = 0;
  std::atomic<int> most = 0;
  {
    ThreadPool pool("gate", 8);
    for (int task = 0; task < 200; ++task) {
      pool.Submit([&] {
        MemoryGate::Lease lease(gate, 0);
        lease.Resize(40 * kMiB);
        if (const int now = ++inside; now > 2) most = now;
        MemoryGate::Lease inner(gate, 1);
        inner.Resize(500 * kMiB);
        --inside;
      });
    }
  }
  EXPECT_EQ(most, 0);
}

}  // namespace
}  // namespace feedfs::test
