#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backends/listing/pattern_source.h"
#include "backends/local/local_source.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

TEST(LocalSource, FollowsLinksAndMarksWhatHasNoBytes) {
  const TempDir dir;
  WriteFile(dir / "data/a/file", "12345");
  WriteFile(dir / "outside/x", "1");
  ASSERT_EQ(symlink("../outside", (dir / "data/linked").c_str()), 0);
  ASSERT_EQ(symlink("..", (dir / "data/a/loop").c_str()), 0);
  ASSERT_EQ(symlink("nowhere", (dir / "data/dangling").c_str()), 0);
  ASSERT_EQ(mkfifo((dir / "data/pipe").c_str(), 0600), 0);
  CollectingSink sink;
  EXPECT_EQ(Must(NewLocalSource(dir / "data/")->List(sink)), dir / "data/");
  std::map<std::string, bool> readable;
  for (const ListedObject& object : sink.objects) readable[object.path] = object.readable;
  EXPECT_EQ(readable, (std::map<std::string, bool>{{"a/", true},
                                                   {"a/file", true},
                                                   {"a/loop", false},
                                                   {"dangling", false},
                                                   {"linked/", true},
                                                   {"linked/x", true},
                                                   {"pipe", false}}));
}

TEST(LocalSource, IsOfThisMachineUnderAPatternToo) {
  const TempDir dir;
  const auto source = NewPatternSource(NewLocalSource(dir.path()), "{0..1}", {"0", "1"}, false);
  EXPECT_TRUE(source->IsOfThisMachine({dir / "0"}));
}

TEST(LocalSource, TimesTooFarAheadStayAhead) {
  const TempDir dir;
  WriteFile(dir / "file", "");
  const std::array<timespec, 2> in_2300 = {{{10'413'792'000, 0}, {10'413'792'000, 0}}};
  ASSERT_EQ(utimensat(AT_FDCWD, (dir / "file").c_str(), in_2300.data(), 0), 0);
  CollectingSink sink;
  ASSERT_OK(NewLocalSource(dir.path())->List(sink).status());
  EXPECT_GE(sink.objects.at(0).mtime_ns, NanosecondsOf(INT32_MAX));  // Some disks hold no later time.
}

TEST(LocalSource, ListsALargeFolderWhole) {
  const TempDir dir;
  for (int i = 0; i < 1000; ++i) WriteFile(dir / std::to_string(i), "");
  CollectingSink sink;
  ASSERT_OK(NewLocalSource(dir.path())->List(sink).status());
  EXPECT_EQ(sink.SortedPaths(), NamesIn(dir.path()));
}

TEST(LocalSource, ARewriteIsStaleEvenWithTheSameSizeAndTime) {
  const TempDir dir;
  WriteFile(dir / "file", "before");
  const std::unique_ptr<Source> source = NewLocalSource(dir / "file");
  CollectingSink sink;
  const std::string root = Must(source->List(sink));
  const ObjectRef object{root + sink.objects.at(0).path, sink.objects.at(0).version, 6};
  Fetcher fetcher(*source, {}, {});
  fetcher.Start();
  EXPECT_EQ(Must(ReadThrough(fetcher, object, {0, 3})), "bef");

  struct stat before {};
  ASSERT_EQ(stat(object.key.c_str(), &before), 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // File times move in ticks.
  WriteFile(object.key, "after!");
  const std::array times = {before.st_atim, before.st_mtim};
  ASSERT_EQ(utimensat(AT_FDCWD, object.key.c_str(), times.data(), 0), 0);
  EXPECT_EQ(ReadThrough(fetcher, object, {3, 6}).status().code(), Code::kStale);
  unlink(object.key.c_str());
  EXPECT_EQ(ReadThrough(fetcher, object, {3, 6}).status().code(), Code::kStale);
}

}  // namespace
}  // namespace feedfs::test
