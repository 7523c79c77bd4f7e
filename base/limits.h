// How much of the machine this process may use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace feedfs {

// The tightest limits of a process's control group and those above it, in cgroup version 1 or 2.
struct CgroupLimits {
  // `process` is a folder such as /proc/self.
  static CgroupLimits Of(const std::string& process);
  // This process's, as they were when first asked for.
  static const CgroupLimits& Own();

  std::optional<double> cores;
  std::optional<uint64_t> memory;
};

// What `ulimit -v` allows, or UINT64_MAX.
uint64_t UsableAddressSpace();
// The least of the machine's memory, the control group's and the address space.
uint64_t UsableMemory();
// To the hard one, which it returns.
uint64_t RaiseDescriptorLimit();

}  // namespace feedfs
