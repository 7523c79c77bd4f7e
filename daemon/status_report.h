// What `feedfs status --json` prints. Private to fs/.
#pragma once

#include <nlohmann/json.hpp>

#include "daemon/control_service.h"

namespace feedfs {

using Json = nlohmann::ordered_json;

// Digests that take longer than `for_digests` in all are left out.
Json StatusReport(const ControlService& mount, Duration for_digests);
Json DescribeFill(const FillProgress& progress);

}  // namespace feedfs
