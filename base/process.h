// Other processes: what /proc tells of them, and the one way to run a program.
#pragma once

#include <sys/types.h>

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/status.h"

namespace feedfs {

// The text of /proc/ID/status. Empty if it is gone or hidden.
std::string ReadProcessStatus(pid_t id);
// Empty if there is no such field.
std::string_view StatusField(std::string_view status, std::string_view name);
// Its letter, as ps shows it. 0 if it is gone or hidden.
char ProcessState(pid_t id);

// Where this program lay when it started. An upgrade may move it aside, as pip does to a folder in /tmp that
// anyone can make again.
const std::string& OwnProgram();

// It is another after each start of the machine. Empty if /proc does not tell.
std::string BootId();

// Splits at spaces, minding quotes and backslashes as a shell does, but expands nothing. None if a quote is
// open.
std::optional<std::vector<std::string>> SplitCommand(std::string_view command);
// It is killed with this object, unless it has ended.
class Subprocess {
 public:
  // Each of `redirects` is a descriptor of this process, and the number that it has in the program.
  // `variable` is NAME=VALUE, for its environment.
  static Result<Subprocess> Start(std::vector<std::string> words,
                                  std::initializer_list<std::pair<int, int>> redirects,
                                  const std::string& directory = "", std::string variable = "");
  Subprocess(Subprocess&& other) noexcept : id_(std::exchange(other.id_, 0)) {}
  ~Subprocess();
  // Its wait status, once. None if it has not ended, and is not waited for.
  std::optional<int> Wait(bool block = true);

 private:
  Subprocess() = default;
  pid_t id_ = 0;
};

// Runs `words` in `directory`, and returns up to 1 MiB of its standard output if it succeeds. It is killed
// after `timeout`, or on `stop`.
Result<std::string> RunForOutput(const std::vector<std::string>& words, const std::string& directory,
                                 Duration timeout, const std::stop_token& stop);

}  // namespace feedfs
