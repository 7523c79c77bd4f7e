// A prefix, or a single object, in an S3 bucket or a compatible store.
#pragma once

#include <memory>
#include <string>

#include "backends/source.h"

namespace feedfs {

// `location` is "bucket" or "bucket/prefix", taken literally.
Result<std::unique_ptr<Source>> NewS3Source(const std::string& location, const SourceOptions& options);

}  // namespace feedfs
