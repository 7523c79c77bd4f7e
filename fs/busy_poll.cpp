#include "fs/busy_poll.h"

#include <poll.h>
#include <unistd.h>

#include <fstream>
#include <utility>

#include "base/cores.h"
#include "base/io_ring.h"
#include "base/limits.h"

namespace feedfs {
namespace {

constexpr Duration kLongest = 100us;
constexpr Duration kLookEvery = 500ms;
constexpr double kIdleCoresNeeded = 0.55;

}  // namespace

void BusyPoll::ForNextRequest() {
  const IoRing* ring = IoRing::Offered();
  if (device_ < 0 || (ring != nullptr && ring->unfinished() > 0) || taken_.exchange(true)) return;
  const TimePoint now = Clock::now();
  if (now - looked_at_ > kLookEvery) LookAtLoad(now);
  pollfd device{device_, POLLIN, 0};
  while (core_to_spare_ && poll(&device, 1, 0) == 0 && Clock::now() - now < kLongest) {
  }
  taken_ = false;
}

void BusyPoll::LookAtLoad(TimePoint now) {
  std::string label;
  uint64_t other = 0;
  uint64_t idle = 0;
  std::ifstream("/proc/stat") >> label >> other >> other >> other >> idle;
  const double seconds = static_cast<double>(idle - std::exchange(idle_ticks_, idle)) /
                         static_cast<double>(sysconf(_SC_CLK_TCK));
  // Under a quota, the host's idle cores are not this process's to spend.
  core_to_spare_ = !CgroupLimits::Own().cores && UsableCores() > 1 &&
                   seconds > kIdleCoresNeeded * Seconds(now - looked_at_);
  looked_at_ = now;
}

}  // namespace feedfs
