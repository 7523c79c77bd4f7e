#include <filesystem>
#include <fstream>

#include "base/limits.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

class Cgroups : public ::testing::Test {
 protected:
  void Write(const std::string& path, const std::string& text) const {
    const std::filesystem::path file = root_.path() + "/" + path;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text << "\n";
  }
  // A line of mountinfo.
  std::string Mount(const std::string& top, const std::string& folder, const std::string& kind) const {
    return "30 20 0:26 " + top + " " + root_.path() + "/" + folder + " rw shared:9 - " + kind + "\n";
  }
  CgroupLimits Limits() const { return CgroupLimits::Of(root_.path() + "/proc"); }

 private:
  TempDir root_;
};

TEST_F(Cgroups, InVersion2TheTightestAboveCounts) {
  Write("proc/cgroup", "0::/pods/a/job");
  Write("proc/mountinfo", Mount("/", "cg", "cgroup2 cgroup2 rw"));
  Write("cg/pods/a/job/cpu.max", "max 100000");
  Write("cg/pods/a/job/memory.max", "max");
  EXPECT_FALSE(Limits().cores || Limits().memory);

  Write("cg/pods/a/cpu.max", "250000 100000");
  Write("cg/pods/cpu.max", "800000 100000");
  Write("cg/pods/memory.max", "1073741824");
  Write("cg/pods/b/memory.max", "4096");
  EXPECT_EQ(Limits().cores, 2.5);
  EXPECT_EQ(Limits().memory, kGiB);
}

TEST_F(Cgroups, InVersion1AContainerSeesItsOwnGroupAtTheTop) {
  Write("proc/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc\n0::/");
  Write("proc/mountinfo", Mount("/", "cpuset", "cgroup cgroup rw,cpuset") +
                              Mount("/docker/abc", "cpu", "cgroup cgroup rw,cpu,cpuacct") +
                              Mount("/docker/abc", "memory", "cgroup cgroup rw,memory"));
  Write("cpu/cpu.cfs_quota_us", "-1");
  Write("cpu/cpu.cfs_period_us", "100000");
  EXPECT_FALSE(Limits().cores);
  Write("cpu/cpu.cfs_quota_us", "50000");
  Write("memory/memory.limit_in_bytes", "536870912");
  EXPECT_EQ(Limits().cores, 0.5);
  EXPECT_EQ(Limits().memory, 512 * kMiB);
}

TEST_F(Cgroups, AGroupsNameMayHaveABackslash) {
  Write("proc/cgroup", R"(0::/my\x2dbox)");
  Write("proc/mountinfo", Mount(R"(/my\134x2dbox)", "cg", "cgroup2 cgroup2 rw"));
  Write("cg/memory.max", "1073741824");
  EXPECT_EQ(Limits().memory, kGiB);
}

TEST_F(Cgroups, WithoutThemThereIsNoLimit) { EXPECT_FALSE(Limits().cores || Limits().memory); }

}  // namespace
}  // namespace feedfs::test
