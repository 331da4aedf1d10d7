#include "quantmill/os/cpu_quota.h"

#include <gtest/gtest.h>

#include <fstream>
#include <string>

#include "support/files.h"

namespace quantmill {
namespace {

/// A root folder with the files that Linux would show.
class CpuQuotaTest : public testing::Test {
 protected:
  void put(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name, std::ios::binary) << text << '\n';
  }

  void put_version_1(const std::string& folder, const std::string& microseconds) const {
    put(folder + "/cpu.cfs_quota_us", microseconds);
    put(folder + "/cpu.cfs_period_us", "100000");
  }

  test::ScratchFolder scratch_;
  std::filesystem::path root_ = scratch_.path("root");
};

TEST_F(CpuQuotaTest, TheLeastOfNestedGroupsHolds) {
#ifdef _WIN32
  GTEST_SKIP() << "no name may have a colon";
#endif
  EXPECT_EQ(cpu_quota(root_), std::nullopt);
  put("proc/self/mountinfo",
      "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
      "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 master:2 - cgroup2 cgroup2 rw,nsdelegate");
  put("proc/self/cgroup", "0::/pods/a:b/job");
  put("sys/fs/cgroup/pods/other/cpu.max", "100000 100000");
  put("sys/fs/cgroup/pods/a:b/job/cpu.max", "max 100000");
  EXPECT_EQ(cpu_quota(root_), std::nullopt);
  put("sys/fs/cgroup/pods/a:b/job/cpu.max", "400000 50000");
  EXPECT_EQ(cpu_quota(root_), 8);
  put("sys/fs/cgroup/pods/cpu.max", "250000 100000");
  EXPECT_EQ(cpu_quota(root_), 3);
  put("sys/fs/cgroup/pods/a:b/cpu.max", "1000 100000");
  EXPECT_EQ(cpu_quota(root_), 1);
}

TEST_F(CpuQuotaTest, AContainerWithANamespaceHasItsQuotaAtTheTop) {
  put("proc/self/mountinfo", "30 22 0:26 / /my\\040groups ro - cgroup2 cgroup rw");
  put("proc/self/cgroup", "0::/");
  put("my groups/cpu.max", "200000 100000");
  EXPECT_EQ(cpu_quota(root_), 2);
  for (const char* damaged : {"", "200000", "200000 0", "x y"}) {
    put("my groups/cpu.max", damaged);
    EXPECT_EQ(cpu_quota(root_), std::nullopt) << damaged;
  }
}

TEST_F(CpuQuotaTest, Version1IsFoundByItsControllerAndBelowTheMountedGroup) {
  put("proc/self/mountinfo",
      "31 22 0:27 /docker/abc /cg/cpuset ro - cgroup cgroup rw,cpuset\n"
      "32 22 0:28 /docker/abc /cg/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"
      "33 22 0:28 /docker/abcd /neighbour ro - cgroup cgroup rw,cpu,cpuacct\n"
      "34 22 0:29 / /cg/unified ro - cgroup2 cgroup2 rw");
  put("proc/self/cgroup", "5:cpuset:/docker/abc\n4:cpu,cpuacct:/docker/abc/job\n0::/");
  put_version_1("cg/cpuset", "100000");
  put_version_1("neighbour", "100000");
  put_version_1("cg/cpu,cpuacct", "-1");
  EXPECT_EQ(cpu_quota(root_), std::nullopt);
  put_version_1("cg/cpu,cpuacct/job", "600000");
  EXPECT_EQ(cpu_quota(root_), 6);
  put_version_1("cg/cpu,cpuacct", "400000");
  EXPECT_EQ(cpu_quota(root_), 4);
}

}  // namespace
}  // namespace quantmill
