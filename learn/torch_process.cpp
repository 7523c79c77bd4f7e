#include "learn/torch_process.h"

#include <algorithm>

#include "base/cores.h"
#include "base/limits.h"
#include "learn/wire.h"

namespace feedfs {

Status TorchProcess::Spawn(std::vector<std::string> words) {
  // torch counts the host's cores, whatever the quota.
  if (CgroupLimits::Own().cores) setenv("OMP_NUM_THREADS", std::to_string(UsableCores()).c_str(), 0);
  return process_.Spawn("feedfs-torch", "FEEDFS_TORCH", std::move(words));
}

Result<std::string> TorchProcess::Receive() {
  FEEDFS_ASSIGN(std::string answer, process_.Receive("if memory is short, lower --batch-size"));
  if (answer.front() != wire::kDone) return InvalidError(answer.substr(1));
  return std::move(answer.erase(0, 1));
}

void TorchProcess::Send(const Preprocessing& steps, std::string_view images, std::string_view labels) const {
  wire::BatchHeader batch{static_cast<int32_t>(images.size() / steps.bytes()), steps.side,
                          static_cast<int32_t>(steps.mean.size())};
  std::ranges::copy(steps.mean, batch.mean.begin());
  std::ranges::copy(steps.deviation, batch.deviation.begin());
  process_.Send(std::string(reinterpret_cast<const char*>(&batch), sizeof batch).append(labels), images);
}

}  // namespace feedfs
