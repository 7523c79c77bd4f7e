// What `feedfs status --json` prints.
#pragma once

#include <nlohmann/json.hpp>

#include "daemon/daemon.h"

namespace feedfs {

using Json = nlohmann::ordered_json;

// Digests that take longer than `for_digests` in all are left out.
Json StatusReport(const Daemon& daemon, Duration for_digests);
Json DescribeFill(const FillProgress& progress);

}  // namespace feedfs
