// What the path of a Parquet or Arrow file says of all its rows.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace feedfs {

// As `datasets` names it. `path` lies in the folder that the URL or path `source` names.
std::string SplitOfShard(std::string_view source, std::string_view path);

// The columns and values in folders such as year=2024, as Hive, Spark and DuckDB write them. NULL is empty.
std::vector<std::pair<std::string, std::string>> PartitionsOf(std::string_view path);

}  // namespace feedfs
