// What fs/ reads from /proc. The FUSE operations are tested on real mounts, in e2e/.
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "base/mount_table.h"
#include "fs/dying_process.h"
#include "fs/stall_meter.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

TEST(MountTable, ReadsEscapesAndOptionalFields) {
  const std::vector<MountEntry> mounts = ParseMountInfo(
      "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
      "broken line\n"
      "90 22 0:51 /train /mnt/my\\040data ro shared:1 master:2 - fuse.feedfs s3://b/a\\134b "
      "ro,user_id=1000,group_id=5\n");
  ASSERT_EQ(mounts.size(), 2);
  EXPECT_FALSE(mounts[0].is_feedfs());
  EXPECT_TRUE(mounts[1].is_feedfs());
  EXPECT_EQ(std::tie(mounts[1].device, mounts[1].root, mounts[1].point, mounts[1].source, mounts[1].owner),
            std::make_tuple("0:51", "/train", "/mnt/my data", "s3://b/a\\b", 1000));
}

bool Dying(int pending, int caught = 0) {
  const auto mask = [](int signal) { return signal == 0 ? 0 : uint64_t{1} << (signal - 1); };
  return StatusShowsDying(
      fmt::format("Name:\tx\nState:\tD (disk sleep)\nSigPnd:\t{:016x}\nShdPnd:\t{:016x}\n"
                  "SigBlk:\t0\nSigIgn:\t0\nSigCgt:\t{:016x}\n",
                  0, mask(pending), mask(caught)));
}

TEST(DyingProcess, OnlySignalsThatEndItCount) {
  EXPECT_TRUE(Dying(SIGKILL));
  EXPECT_TRUE(Dying(SIGQUIT));
  EXPECT_FALSE(Dying(0));
  EXPECT_FALSE(Dying(SIGCHLD));
  EXPECT_FALSE(Dying(SIGALRM, SIGALRM));
  EXPECT_TRUE(StatusShowsDying("Name:\tx\nState:\tZ (zombie)\n"));
  EXPECT_FALSE(IsDying(getpid()));
}

TEST(StallMeter, JudgesByTheShareOfTheReadersTimeThatTheyWaitedLately) {
  using Verdict = StallReport::Verdict;
  StallMeter pace;
  TimePoint now;
  const auto after = [&](int seconds, int readers, size_t waiting) {
    for (int tick = 0; tick < 10 * seconds; ++tick) {
      now += std::chrono::milliseconds(100);
      for (pid_t reader = 0; reader < readers; ++reader) pace.NoteReader(reader, now);
      pace.Sample(waiting, now);
    }
    return pace.Report().verdict;
  };
  EXPECT_EQ(after(1, 16, 16), Verdict::kHoldingUp);
  EXPECT_EQ(after(5, 16, 0), Verdict::kBorderline);
  EXPECT_EQ(after(11, 16, 1), Verdict::kKeepingUp);
  EXPECT_DOUBLE_EQ(pace.Report().waiting_share, 1.0 / 16);
  EXPECT_EQ(after(4, 0, 0), Verdict::kIdle);
}

}  // namespace
}  // namespace feedfs::test
