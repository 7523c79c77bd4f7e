// What the path of a Parquet or Arrow file says of all its rows.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace feedfs {

// As `datasets` names them. `paths` lie in what the URL or path `source` names, or are that.
std::vector<std::string> SplitsOfShards(std::string_view source, std::span<const std::string_view> paths);

// The columns and values in folders such as year=2024, as Hive, Spark and DuckDB write them. NULL is empty.
std::vector<std::pair<std::string, std::string>> PartitionsOf(std::string_view path);

}  // namespace feedfs
