// One ranged GET of one version of an object. No byte is passed on before the reply has shown that it is
// that version and that range, whether or not the store honours If-Match and Range.
#pragma once

#include <memory>

#include "backends/s3_bucket.h"
#include "backends/source.h"

namespace feedfs {

// As Source::Read.
void ReadFromS3(S3Bucket& bucket, const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink);

}  // namespace feedfs
