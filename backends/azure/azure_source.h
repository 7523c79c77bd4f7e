// A prefix, or a single blob, in an Azure Blob container.
#pragma once

#include "backends/source.h"

namespace feedfs {

// `location` is "container[@account][/prefix]", taken literally.
Result<std::unique_ptr<Source>> NewAzureSource(const std::string& location, const SourceOptions& options);

}  // namespace feedfs
