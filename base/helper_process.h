// A running helper program, which is spoken to as wire.h tells.
#pragma once

#include "base/file.h"
#include "base/process.h"

namespace feedfs {

// For one thread at a time.
class HelperProcess {
 public:
  // Runs the program that `variable` names, or else `name` beside this one or on PATH.
  Status Spawn(const std::string& name, const char* variable, std::vector<std::string> arguments);
  // A failure shows as a missing answer.
  void Send(std::string_view head, std::string_view body = "") const;
  // If the program has ended, kIo. `if_killed` is then the remedy for a signal.
  Result<std::string> Receive(std::string_view if_killed);

 private:
  std::string program_;
  Fd socket_;
  std::optional<Subprocess> process_;
};

}  // namespace feedfs
