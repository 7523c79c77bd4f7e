// Keeps the notices of the code under test out of the test report.
#include "base/log.h"
#include "tests/support/support.h"

namespace feedfs::test {
namespace {

class QuietLog : public testing::Environment {
  void SetUp() override { LogToFile(directory_ / "log"); }
  TempDir directory_;
};

[[maybe_unused]] const testing::Environment* const kRegistered =
    testing::AddGlobalTestEnvironment(new QuietLog);

}  // namespace
}  // namespace feedfs::test
