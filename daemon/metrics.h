// A mount's status report, in Prometheus's text format.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace feedfs {

std::string FormatMetrics(const nlohmann::ordered_json& report);

}  // namespace feedfs
