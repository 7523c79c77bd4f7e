// How --json prints a report.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace feedfs {

// Indented and in ASCII, with what is not UTF-8 replaced. `Json` is either kind of nlohmann's.
template <typename Json>
void PrintJson(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', true, Json::error_handler_t::replace));
}

}  // namespace feedfs
