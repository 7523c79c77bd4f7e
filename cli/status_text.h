// A mount's report, for people.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace feedfs {

std::string DescribeMount(const nlohmann::ordered_json& report);
// What has happened since `earlier`, which is null or the same mount's report of `seconds` ago.
std::string DescribeActivity(const nlohmann::ordered_json& report, const nlohmann::ordered_json& earlier,
                             double seconds);

}  // namespace feedfs
