// A running feedfs-torch, which is spoken to as wire.h tells.
#pragma once

#include <string>
#include <vector>

#include "base/helper_process.h"
#include "learn/preprocessing.h"

namespace feedfs {

// For one thread.
class TorchProcess {
 public:
  Status Spawn(std::vector<std::string> words);
  // `images` are what `steps` made. A failure shows as a missing answer.
  void Send(const Preprocessing& steps, std::string_view images, std::string_view labels) const;
  Result<std::string> Receive();

 private:
  HelperProcess process_;
};

}  // namespace feedfs
