// An exported view as a SOURCE, with no import.
#pragma once

#include <optional>
#include <string>

#include "dataset/config.h"
#include "views/file_set.h"

namespace feedfs {

inline constexpr uint64_t kSmallestExport = 100;

// Whether a file of this name is looked into when it is given as a SOURCE.
bool MayBeExport(std::string_view name);
// The bytes of the export at a path or URL, or on standard input; or the beginning of what is there instead.
Result<std::string> ReadExport(const std::string& place, const SourceOptions& options);

// `uri` leads to an export, or to a folder in one. None if it is some other file or folder, which shows
// without a request unless its name has an export's ending or it is `listed_as_one_file`.
Result<std::optional<Input>> OpenExport(const std::string& uri, const SourceOptions& options,
                                        const DatasetConfig& config, bool listed_as_one_file);

}  // namespace feedfs
