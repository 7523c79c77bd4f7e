#include "base/process.h"

#include <fmt/core.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

namespace feedfs {

std::string ReadProcessStatus(pid_t id) {
  Result<std::string> status = ReadFile(fmt::format("/proc/{}/status", id), kMiB);
  return status.ok() ? *std::move(status) : "";
}

std::string_view StatusField(std::string_view status, std::string_view name) {
  const size_t at = status.find(fmt::format("\n{}:", name));
  if (at == std::string_view::npos) return {};
  status.remove_prefix(at + name.size() + 2);
  return Trim(status.substr(0, status.find('\n')));
}

}  // namespace feedfs
