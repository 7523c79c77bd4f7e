// A prefix, or a single object, in Google Cloud Storage, through its JSON API. Versions are generations.
#pragma once

#include "backends/source.h"

namespace feedfs {

// `location` is "bucket" or "bucket/prefix", taken literally.
Result<std::unique_ptr<Source>> NewGcsSource(const std::string& location, const SourceOptions& options);

}  // namespace feedfs
