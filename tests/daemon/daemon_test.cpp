// A daemon's life up to its mount, and after it.
#include "daemon/daemon.h"

#include <thread>

#include "daemon/metrics.h"
#include "daemon/status_report.h"
#include "tests/support/read_whole.h"

namespace feedfs::test {
namespace {

class DaemonTest : public ::testing::Test {
 protected:
  static constexpr int kFiles = 200;

  DaemonTest() {
    for (int i = 0; i < kFiles; ++i) WriteFile(home_ / ("source/" + Name(i)), Contents(i));
  }

  static std::string Name(int i) { return std::to_string(i % 4) + "/" + std::to_string(i); }
  static std::string Contents(int i) { return Random(i).Bytes(1000); }

  DaemonOptions Options() const {
    return {.dataset = {.sources = {home_ / "source"},
                        .cache_dirs = {home_ / "own/cache"},
                        .data_dir = home_ / "views/data"},
            .point = home_ / "point",
            .foreground = true,
            .node = {}};
  }

  static Result<std::unique_ptr<Daemon>> Started(const DaemonOptions& options) {
    FEEDFS_ASSIGN(std::unique_ptr<Daemon> daemon, Daemon::Create(options));
    FEEDFS_TRY(daemon->Start());
    return daemon;
  }

  static Result<std::string> Read(const Daemon& daemon, int i) {
    return ReadWhole(daemon.dataset(), Name(i));
  }

  TempDir home_;
};

TEST_F(DaemonTest, RefusesPlacesThatOverlap) {
  const auto refusal = [&](const std::string& point, const std::string& scratch) {
    DaemonOptions options = Options();
    options.point = home_ / point;
    if (!scratch.empty()) options.scratch = home_ / scratch;
    return Explain(Daemon::Create(options).status());
  };
  EXPECT_EQ(refusal("point", "scratch"), "ok");
  EXPECT_THAT(refusal("source", ""), HasSubstr("cover its own source"));
  EXPECT_THAT(refusal("own", ""), HasSubstr("cover its own cache"));
  EXPECT_THAT(refusal("views", ""), HasSubstr("cover the stored views"));
  EXPECT_THAT(refusal("point", "point/scratch"), HasSubstr("one within the other"));
  EXPECT_THAT(refusal("point", "own"), HasSubstr("overlaps the cache"));
  EXPECT_THAT(refusal("point", "source/0"), HasSubstr("could reach the source"));
}

TEST_F(DaemonTest, FindsMistakenOptionsBeforeItLists) {
  const auto failure = [&](const std::function<void(DaemonOptions&)>& change) {
    DaemonOptions options = Options();
    options.dataset.sources = {home_ / "absent"};
    change(options);
    return Explain(Started(options).status());
  };
  EXPECT_THAT(failure([](auto&) {}), HasSubstr("check the path"));
  EXPECT_THAT(failure([](auto& options) { options.mount_options = {"bogus"}; }), HasSubstr("-o takes"));
  EXPECT_THAT(failure([](auto& options) { options.log_file = options.point + "/log"; }),
              HasSubstr("cover its own log"));
}

TEST_F(DaemonTest, RefusesARecipeThatLeavesNoFile) {
  DaemonOptions options = Options();
  options.dataset.recipe.where = {"size > 5000"};
  EXPECT_THAT(Explain(Started(options).status()), HasSubstr("no file is left"));
}

TEST_F(DaemonTest, ReportsWhileManyThreadsRead) {
  const auto daemon = Must(Started(Options()));
  std::vector<std::jthread> readers;
  for (int reader = 0; reader < 4; ++reader) {
    readers.emplace_back([&, reader] {
      for (int i = reader; i < kFiles; i += 4) EXPECT_EQ(Must(Read(*daemon, i)), Contents(i));
    });
  }
  EXPECT_TRUE(Eventually([&] { return StatusReport(*daemon, {})["reads"]["count"] == kFiles; }));
  readers.clear();
  const Json report = StatusReport(*daemon, {});
  EXPECT_EQ(report["source"], home_ / "source");
  EXPECT_EQ(report["reads"]["bytes"], kFiles * 1000);
  EXPECT_EQ(report["downloads"]["bytes"], kFiles * 1000);
  EXPECT_THAT(FormatMetrics(report), HasSubstr("} 200000\n"));
}

TEST_F(DaemonTest, FailsMissesOnceItHasStopped) {
  const auto first = Must(Started(Options()));
  Must(Read(*first, 7));
  first->Stop();
  EXPECT_EQ(Read(*first, 8).status().code(), Code::kCancelled);
  first->Stop();
}

TEST_F(DaemonTest, ServesOfflineWhatAnEarlierOneRead) {
  Must(Read(*Must(Started(Options())), 7));
  DaemonOptions options = Options();
  options.dataset.source_options.offline = true;
  const auto daemon = Must(Started(options));
  EXPECT_EQ(Must(Read(*daemon, 7)), Contents(7));
  EXPECT_THAT(Explain(Read(*daemon, 8).status()), HasSubstr("--offline"));
}

}  // namespace
}  // namespace feedfs::test
